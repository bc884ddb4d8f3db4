"""A transformers model on this machine, which the tree sampler runs."""

from collections.abc import Sequence

from secondguess.backends.registry import BACKENDS, Backend, Generated, Progress
from secondguess.config import Model
from secondguess.records import Capability, Question

_FIRST = 4  # questions, which is as many as `losses` waits for


class Local(Backend):
    is_local = True

    @staticmethod
    def capability(model: Model) -> Capability:
        return Capability.WEIGHTS

    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        from secondguess.backends.transformers.sampler import generate_by

        # If the model may think, a few early answers show whether any outlasts its reasoning.
        template = str(self.toolkit.tokenizer.chat_template).lower()
        may_think = "think" in template or "<|channel" in template
        first = _FIRST if may_think and self.spec.model.thinking is None else 0
        yield from generate_by(self.spec, self.toolkit, questions[:first], progress)
        for index, found in generate_by(self.spec, self.toolkit, questions[first:], progress):
            yield first + index, found


BACKENDS.add("local", Local)
