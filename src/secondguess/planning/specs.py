"""A study's models, prompts and detectors as specs, for the workflow and for `Checker` alike."""

import re
from pathlib import Path
from typing import Any

from secondguess import access
from secondguess.config import Dataset, Detector, Model, Study
from secondguess.errors import UserError
from secondguess.jobspec import DetectorSpec, GenerationSpec, ModelSpec, SignalSpec
from secondguess.planning import completing, serving
from secondguess.planning.fingerprints import folder_fingerprint, script_fingerprint
from secondguess.records import SIGNALS

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
# The signals whose pairs of texts may hold the question.
_READ_QUESTION = {"clusters", "entailment", "support", "similarity", "relevance", "own_relevance"}


class Specs:
    """Of a completed study."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self._fingerprints: dict[str, str | None] = {}

    def model(self, source: str, **options: Any) -> ModelSpec:
        folder = Path(source).expanduser()
        if source not in self._fingerprints:
            self._fingerprints[source] = folder_fingerprint(folder) if folder.is_dir() else None
        fingerprint = self._fingerprints[source]
        if not fingerprint and not _HUB_ID.fullmatch(source):
            raise UserError(
                f"The model '{source}' is neither a folder nor a Hub id such as "
                "HuggingFaceTB/SmolLM2-360M-Instruct. Correct the name or the path. A model on a "
                "server needs its `endpoint`."
            )
        return ModelSpec(source=str(folder), fingerprint=fingerprint, **options)

    def _answerer(self, model: Model) -> ModelSpec:
        options = model.model_dump(include=ModelSpec.model_fields.keys() - {"endpoint"})
        if model.kind == "local":
            return self.model(model.source, **options)
        source = model.source if model.endpoint else "file"
        return ModelSpec(source=source, kind=model.kind, endpoint=model.endpoint, **options)

    def generation(self, model: Model, dataset: Dataset, **changed: float) -> GenerationSpec:
        study = self.study
        prompt, wording = completing.prompt_of(study, dataset)
        needs = max(serving.scorer_for(model, d).reads(d.options) for d in study.detectors)
        levels = range(needs if model.endpoint else 0)
        return GenerationSpec(
            model=self._answerer(model),
            prompt=prompt,
            sampling=completing.sampling_of(study, dataset).model_copy(update=changed),
            seed=study.seed,
            wording=wording,
            needs=needs,
            fallbacks={level: serving.served_at(level) for level in levels},
        )

    def _helper(self, role: str, generator: ModelSpec) -> ModelSpec:
        helpers = self.study.helpers
        if role == "generator":
            return generator
        if role == "tagger":
            source = helpers.tagger or serving.TAGGER
            fingerprint = folder_fingerprint(Path(source)) if Path(source).is_dir() else None
            return ModelSpec(source=source, fingerprint=fingerprint, device="cpu")
        dtype = "float32" if role == "embedding" else helpers.dtype or generator.dtype
        return self.model(getattr(helpers, role), dtype=dtype, device=generator.device)

    def signal(self, generation: GenerationSpec, signal: str) -> SignalSpec:
        chosen = self.study.helpers.with_question if signal in _READ_QUESTION else None
        return SignalSpec(
            signal=signal,
            helper=self._helper(SIGNALS[signal][1], generation.model),
            generator=generation.model,
            samples=self.study.sampling.samples,
            with_question=generation.wording.task == "qa" if chosen is None else chosen,
            examples=generation.prompt.examples,
            wording=generation.wording,
        )

    def detector(self, model: Model, detector: Detector) -> DetectorSpec:
        return DetectorSpec(
            method=detector.kind,
            options=detector.options,
            blackbox=model.access < access.WEIGHTS,
            path=detector.path,
            code=detector.path and script_fingerprint(Path(detector.path).expanduser()),
        )
