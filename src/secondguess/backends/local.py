"""A transformers model on this machine, which the tree sampler runs."""

from collections.abc import Sequence

from secondguess.backends.registry import BACKENDS, Backend, Generated, Progress
from secondguess.config import Model
from secondguess.records import Capability, Question

_FIRST = 4


class Local(Backend):
    is_local = True

    @staticmethod
    def capability(model: Model) -> Capability:
        return Capability.WEIGHTS

    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        from secondguess.backends.transformers.sampler import generate_by

        # If the template may think, the first few answers show whether any outlasts its reasoning.
        template = str(self.toolkit.tokenizer.chat_template)
        may_think = self.spec.model.thinking is None and (
            "think" in template.lower() or "<|channel" in template
        )
        first = _FIRST if may_think else 0
        for start, part in ((0, questions[:first]), (first, questions[first:])):
            for index, found in (
                generate_by(self.spec, self.toolkit, part, progress) if part else ()
            ):
                yield start + index, found


BACKENDS.add("local", Local)
