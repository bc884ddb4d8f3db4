"""A study's models, prompts and detectors as specs, for the workflow and for `Checker` alike."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from secondguess.claims.prompts import CLAIM_JUDGE, EXTRACTOR
from secondguess.config import Dataset, Detector, Label, Model, Prompt, Sampling
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import (
    AdapterSpec,
    ConsultSpec,
    DetectorSpec,
    GenerationSpec,
    LabelSpec,
    ModelSpec,
    SignalSpec,
    SplitSpec,
)
from secondguess.data.claim_sets import SETS
from secondguess.data.ragtruth import RAGTRUTH
from secondguess.detectors.catalog import WEIGHTS
from secondguess.detectors.first_stack import as_trained
from secondguess.errors import UserError
from secondguess.labels.plugins import find_label
from secondguess.labels.registry import LABELLERS
from secondguess.pipeline import compatibility
from secondguess.plugins import loading
from secondguess.records import Capability, Level
from secondguess.signals.plugins import computation_of, parts_of
from secondguess.signals.registry import LANGUAGE_MODELS, OWN, SIGNALS
from secondguess.tasks.registry import TASKS

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


class Specs:
    """Turns a study's entries into the specs that stages take."""

    def __init__(self, study: ResolvedStudy) -> None:
        self.study = study

    def model(self, source: str, **options: Any) -> ModelSpec:
        fingerprint = self.study.fingerprints[source]
        if not fingerprint and not _HUB_ID.fullmatch(source):
            raise UserError(
                f"The model '{source}' is neither a folder nor a Hub id such as "
                "HuggingFaceTB/SmolLM2-360M-Instruct. Correct the name or the path. A model on a "
                "server needs its `endpoint`."
            )
        return ModelSpec(source=str(Path(source).expanduser()), fingerprint=fingerprint, **options)

    def _adapter(self, source: str, revision: str | None) -> AdapterSpec:
        fingerprint = self.study.fingerprints[source]
        if not fingerprint and not _HUB_ID.fullmatch(source):
            raise UserError(
                f"The adapter '{source}' is neither a folder nor a Hub id. Name the folder that "
                "holds its adapter_config.json."
            )
        path = str(Path(source).expanduser())
        return AdapterSpec(source=path, revision=revision, fingerprint=fingerprint)

    def _answerer(self, model: Model) -> ModelSpec:
        options = model.model_dump(include=ModelSpec.model_fields.keys() - {"endpoint"})
        if model.adapter:
            options["adapter"] = self._adapter(model.adapter, model.adapter_revision)
        options["backend"] = model.backend_name
        if model.is_local:
            return self.model(model.source, code=self.study.model_code.get(model.source), **options)
        # Answers that only a file holds are the same, whatever their model is called.
        source = model.backend_name if model.answers and not model.endpoint else model.source
        return ModelSpec(source=source, endpoint=model.endpoint, **options)

    def generation(self, model: Model, dataset: Dataset, **changed: float) -> GenerationSpec:
        study, settings = self.study, self.study.settings[dataset.name]
        scorers = compatibility.scorers_of(study, model, dataset)
        needs = max((scorer.reads(d.options) for d, scorer in scorers), default=Capability.TEXT)
        levels = range(needs if model.endpoint else 0)
        return GenerationSpec(
            model=self._answerer(model),
            prompt=Prompt(examples=settings.examples),
            sampling=settings.sampling.model_copy(
                update={"samples": study.sampling.samples} | changed
            ),
            seed=study.seed,
            wording=settings.template,
            needs=needs,
            fallbacks={level: compatibility.served_at(level) for level in levels},
        )

    def label(self, label: Label, device: str) -> LabelSpec:
        if label.path:
            code = loading.load(label.path).digest(find_label(label.kind, label.path))
            return LabelSpec(method=label.kind, path=label.path, code=code)
        if not label.model:
            return LabelSpec(method=label.kind)
        is_encoder = LABELLERS[label.kind].role == "embedding"
        dtype = "float32" if is_encoder else self.study.helpers.dtype or "auto"
        return LabelSpec(
            method=label.kind, model=self.model(label.model, dtype=dtype, device=device)
        )

    def _helper(self, role: str, generator: ModelSpec) -> ModelSpec:
        helpers = self.study.helpers
        if role in LANGUAGE_MODELS:
            named = getattr(helpers, role, None)
            return self._answerer(named) if named else generator
        if role == "tagger":
            source = helpers.tagger or compatibility.TAGGER
            fingerprint = self.study.fingerprints.get(source)
            return ModelSpec(source=source, fingerprint=fingerprint, device="cpu")
        dtype = "float32" if role == "embedding" else helpers.dtype or generator.dtype
        source = getattr(helpers, role)
        source = source.name if role == "classifier" else source
        return self.model(source, dtype=dtype, device=generator.device)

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

    def has_spans(self, model: str, dataset: Dataset) -> bool:
        """Tell whether a model's answers come with the spans that are wrong in them."""
        found = self.study.slices.get((model, dataset.name))
        return dataset.kind in RAGTRUTH or bool(found and found.has_spans)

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
        language, task = self.split(dataset).language, self.study.settings[dataset.name].task
        return ConsultSpec(purpose=purpose, generation=generation, language=language, task=task)

    def signal(
        self, generation: GenerationSpec, signal: str, dataset: Dataset, parts: Iterable[str] = ()
    ) -> SignalSpec:
        kind, helpers = SIGNALS[signal], self.study.helpers
        with_question = helpers.with_question if kind.reads_question else None
        extraction = self.study.settings[dataset.name].extraction if kind.reads_finals else None
        if with_question is None:  # A long question would drown a final answer.
            with_question = not TASKS[generation.wording.task].rewrites_input and not extraction
        spec = SignalSpec(
            signal=signal,
            helper=self._helper(kind.role, generation.model),
            generator=generation.model,
            samples=self.study.sampling.samples,
            with_question=with_question and kind.level == "answer",
            examples=generation.prompt.examples,
            wording=generation.wording,
            parts=sorted({*parts}) if kind.has_parts else [],
            language=self.split(dataset).language,
            extraction=extraction,
            max_new_tokens=generation.sampling.max_new_tokens,
            windows=helpers.windows if kind.has_windows and helpers.windows != "all" else None,
            classifier=helpers.classifier if kind.role == "classifier" else None,
        )
        return self._own_signal(spec, generation, dataset) if signal.startswith(OWN) else spec

    def _own_signal(
        self, spec: SignalSpec, generation: GenerationSpec, dataset: Dataset
    ) -> SignalSpec:
        plugin = computation_of(spec.signal).plugin
        reads_finals = plugin.reads("final_answer", "final_samples")
        own = {
            "code": loading.load(parts_of(spec.signal)[0]).digest(plugin),
            "seed": generation.seed if plugin.reads("seed") else None,
            "extraction": self.study.settings[dataset.name].extraction if reads_finals else None,
        }
        return spec.model_copy(update=own)

    def detector(self, model: Model, detector: Detector, level: Level = "answer") -> DetectorSpec:
        spec = DetectorSpec(
            method=detector.kind,
            options=detector.options,
            blackbox=model.capability < Capability.WEIGHTS,
            path=detector.path,
            code=self.study.fingerprints.get(detector.path or detector.options.get(WEIGHTS, "")),
            level=level,
        )
        return as_trained(spec, detector.options.get(WEIGHTS))
