"""A model that answers, in memory: local, behind an endpoint, or none at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from transformers import AutoModelForCausalLM

from secondguess.errors import UserError
from secondguess.generation.endpoint import Requester
from secondguess.generation.sampler import generate_by
from secondguess.generation.texts import from_file
from secondguess.jobspec import GenerationSpec, ModelSpec
from secondguess.models.hub import cached_revision, download
from secondguess.models.loading import load_model, load_tokenizer
from secondguess.planning.fingerprints import fingerprint_if_folder
from secondguess.records import Generation, Question
from secondguess.study.provenance import without_paths


def pinned(spec: ModelSpec, revisions: Mapping[str, str]) -> str:
    """Download the revision that a study ran, if it ran this model."""
    ran = revisions.get(without_paths(spec.source))
    if spec.fingerprint and ran not in (None, spec.fingerprint):
        raise UserError(
            f"{spec.source} has changed since the study ran, so its calibration does not hold. "
            "Run the study again."
        )
    return str(download(spec.model_copy(update={"revision": ran or spec.revision}))["revision"])


class Answerer:
    """`loaded` is the caller's model and tokenizer."""

    def __init__(
        self,
        spec: GenerationSpec,
        revisions: Mapping[str, str],
        loaded: tuple[Any, Any] | None = None,
    ) -> None:
        self.spec, own = spec, spec.model
        self.model: Any = loaded[0] if loaded else None
        self.tokenizer: Any = loaded[1] if loaded else None
        self._requester = own.endpoint and Requester(spec, own.endpoint)
        self._revision = None
        if own.kind == "local" and not loaded:
            self._revision = pinned(own, revisions)
            self.model = load_model(AutoModelForCausalLM, own, self._revision)
            self.tokenizer = load_tokenizer(own, self._revision)

    @property
    def identity(self) -> tuple[str, str]:
        """Its name and revision. The caller's model is taken to be what it was loaded from."""
        if self._revision:
            return self.spec.model.source, self._revision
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
        if self.model is not None:
            return generate_by(self.spec, self.model, self.tokenizer, questions)
        samples = self.spec.sampling.samples
        found = {i: from_file(q, samples) for i, q in enumerate(questions) if q.answer is not None}
        if self._requester:
            wanted = [i for i, question in enumerate(questions) if question.samples is None]
            replies = self._requester.generate([questions[i] for i in wanted])
            found |= {wanted[index]: generation for index, generation in replies}
        return [found[index] for index in range(len(questions))]
