"""A model that answers, in memory: local, behind an endpoint, or none at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from secondguess.backends.registry import BACKENDS
from secondguess.config.specs import GenerationSpec, ModelSpec
from secondguess.errors import UserError
from secondguess.models.hub import at_revision, cached_revision, download
from secondguess.models.toolkit import Toolkit
from secondguess.records import Generation, Question
from secondguess.storage.fingerprints import fingerprint_if_folder
from secondguess.study.provenance import name_of


def pinned(spec: ModelSpec, revisions: Mapping[str, str]) -> str:
    """Download the revision that a study ran, if it ran this model."""
    ran = revisions.get(name_of(spec))
    revision = str(download(at_revision(spec, ran) if ran else spec)["revision"])
    if ran not in (None, revision):
        raise UserError(
            f"{spec.title} has changed since the study ran, so its calibration does not hold. "
            "Run the study again."
        )
    return revision


class Answerer:
    """`loaded` is the caller's model and tokenizer."""

    def __init__(
        self,
        spec: GenerationSpec,
        revisions: Mapping[str, str],
        loaded: tuple[Any, Any] | None = None,
    ) -> None:
        self.spec, own = spec, spec.model
        self.toolkit = Toolkit(own, pinned(own, revisions) if own.is_local and not loaded else "")
        if loaded:
            self.toolkit.model, self.toolkit.tokenizer = loaded
        self.model: Any = self.toolkit.model if own.is_local else None
        self.tokenizer: Any = self.toolkit.tokenizer if own.is_local else None
        self._backend = BACKENDS[own.backend](spec, self.toolkit)

    @property
    def identity(self) -> tuple[str, str]:
        """This is its name and revision. The caller's model counts as what it was loaded from."""
        if self.toolkit.revision:
            return self.spec.model.title, self.toolkit.revision
        name = self.model.name_or_path
        if not name or hasattr(self.model, "peft_config"):
            return "a model that is not saved as it is", ""
        return name, fingerprint_if_folder(name) or cached_revision(name)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """The caller's model may be in training, with dropout on."""
        training = [m for m in self.model.modules() if m.training] if self.model is not None else []
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def generate(self, questions: Sequence[Question]) -> list[Generation]:
        found = dict(self._backend.generate(questions, lambda _: None))
        return [found[index] for index in range(len(questions))]
