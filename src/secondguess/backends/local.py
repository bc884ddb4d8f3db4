"""A transformers model on this machine, which the tree sampler runs."""

from collections.abc import Sequence

from secondguess.backends.registry import BACKENDS, Backend, Generated, Progress
from secondguess.config import Model
from secondguess.records import Capability, Question


class Local(Backend):
    is_local = True

    @staticmethod
    def capability(model: Model) -> Capability:
        return Capability.WEIGHTS

    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        from secondguess.backends.transformers.sampler import generate_by

        model, tokenizer = self.toolkit.model, self.toolkit.tokenizer
        return enumerate(generate_by(self.spec, model, tokenizer, questions, progress))


BACKENDS.add("local", Local)
