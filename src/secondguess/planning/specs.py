"""A study's models, prompts and detectors as specs, for the workflow and for `Checker` alike."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from secondguess import access
from secondguess.config import Dataset, Detector, Model, Prompt, Sampling, Study
from secondguess.data.claim_sets import SETS
from secondguess.detectors.catalog import WEIGHTS
from secondguess.errors import UserError
from secondguess.jobspec import (
    ConsultSpec,
    DetectorSpec,
    GenerationSpec,
    ModelSpec,
    SignalSpec,
    SplitSpec,
)
from secondguess.planning import completing, serving
from secondguess.planning.fingerprints import fingerprint_if_folder, script_fingerprint
from secondguess.records import SIGNALS, reads_claims
from secondguess.wording import CLAIM_JUDGE, EXTRACTOR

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
            self._fingerprints[source] = fingerprint_if_folder(source)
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
        reads = (serving.scorer_for(model, d).reads(d.options) for d in study.detectors)
        needs = max(reads, default=access.TEXT)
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
            fingerprint = fingerprint_if_folder(source)
            return ModelSpec(source=source, fingerprint=fingerprint, device="cpu")
        dtype = "float32" if role == "embedding" else helpers.dtype or generator.dtype
        return self.model(getattr(helpers, role), dtype=dtype, device=generator.device)

    def split(self, dataset: Dataset, given: bool = True) -> SplitSpec:
        """Unless `given`, it is for new answers like those of a dataset with labelled claims."""
        settings = self.study.claim_settings
        if known := SETS.get(dataset.kind):
            unit = known.unit
            if unit == "claim" and not given and not settings.extractor:
                unit = "sentence"
            return SplitSpec(unit=unit, language=known.language, given=given)
        return SplitSpec(
            unit="claim" if settings.extractor else settings.unit, language=settings.language
        )

    def consultation(
        self, model: Model, dataset: Dataset, purpose: Literal["extract", "judge"]
    ) -> ConsultSpec:
        wording, tokens = (EXTRACTOR, 192) if purpose == "extract" else (CLAIM_JUDGE, 4)
        if server := model.endpoint:  # only the reply's text is read
            model = model.model_copy(
                update={"endpoint": server.model_copy(update={"logprobs": False})}
            )
        generation = GenerationSpec(
            model=self._answerer(model),
            prompt=Prompt(examples=len(wording.examples)),
            sampling=Sampling(samples=0, max_new_tokens=tokens),
            seed=0,
            wording=wording,
        )
        language, task = self.split(dataset).language, completing.task_of(dataset)
        return ConsultSpec(purpose=purpose, generation=generation, language=language, task=task)

    def signal(
        self, generation: GenerationSpec, signal: str, dataset: Dataset, parts: Iterable[str] = ()
    ) -> SignalSpec:
        chosen = self.study.helpers.with_question if signal in _READ_QUESTION else None
        chosen = False if reads_claims(signal) else chosen
        return SignalSpec(
            signal=signal,
            helper=self._helper(SIGNALS[signal][1], generation.model),
            generator=generation.model,
            samples=self.study.sampling.samples,
            with_question=generation.wording.task == "qa" if chosen is None else chosen,
            examples=generation.prompt.examples,
            wording=generation.wording,
            parts=sorted({*parts}) if signal == "model_features" else [],
            language=self.split(dataset).language,
        )

    def detector(self, model: Model, detector: Detector, of_claims: bool = False) -> DetectorSpec:
        code = detector.path and script_fingerprint(Path(detector.path).expanduser())
        if not detector.path and (file := detector.options.get(WEIGHTS)):
            code = hashlib.sha256(Path(file).expanduser().read_bytes()).hexdigest()
        return DetectorSpec(
            method=detector.kind,
            options=detector.options,
            blackbox=model.access < access.WEIGHTS,
            path=detector.path,
            code=code,
            of_claims=of_claims,
        )
