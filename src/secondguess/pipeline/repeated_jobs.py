"""Plan the jobs that score a study's questions again: under further seeds, and along sweeps."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from secondguess.config import Detector
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import DetectorSpec, Stored
from secondguess.config.variants import Layers, VariantsSpec
from secondguess.detectors.catalog import find, scorer_of
from secondguess.errors import UserError
from secondguess.models.architectures import known_config
from secondguess.pipeline.experiments import AXES, swept_detectors
from secondguess.pipeline.model_jobs import CurrentKey
from secondguess.pipeline.plan import Scores, SeedScores, SweptScores
from secondguess.pipeline.scoring_jobs import ScoringJobs
from secondguess.pipeline.specs import Specs
from secondguess.pipeline.tables_only import tables_only
from secondguess.pipeline.transfers import learners
from secondguess.pipeline.work import WORK, Run
from secondguess.storage.keys import key

log = logging.getLogger(__name__)
# These learners draw no random number. Any other is trained again for each seed.
SEEDLESS = {"logistic", "searched", "satmd", "tad", "stack", "blend"}


def _at_layer(detector: Detector, layer: int) -> Detector:
    entry = detector.model_dump() | {"method": detector.kind, "layer": layer}
    return Detector.model_validate(entry | {"name": f"{detector.name}@{layer}"})


class RepeatedJobs(ScoringJobs):
    """Add these jobs after the study's own, whose labels and signals they take over."""

    def __init__(self, study: ResolvedStudy, current_key: CurrentKey) -> None:
        super().__init__(study, current_key)
        self.recounted: set[Run] = (
            set()
        )  # the runs that only read more or fewer of another's samples
        self._parts: dict[tuple[str, str, int | None], list[set[str]]] = {}
        self._is_repeat = False

    def _add_inputs(self, run: Run, specs: Sequence[DetectorSpec], limit: int | None) -> Stored:
        """A repeat with fewer detectors still reads the features that the study stored for all."""
        scorers = [*map(scorer_of, specs)]
        parts = {part for scorer in scorers for part in scorer.method.parts}
        stored = self._parts.setdefault((run.model, run.dataset, limit), [])
        if not self._is_repeat:
            stored += [] if run.split else [parts]
            return super()._add_inputs(run, specs, limit)
        parts = next((more for more in stored if parts <= more), parts)
        signals = {signal for scorer in scorers for signal in scorer.signals}
        return self.add_signals(run, signals, limit, sorted(parts))

    def _background_of(self, run: Run, dataset: str) -> Run:
        found = super()._background_of(run, dataset)
        return self._with_samples(found, run.samples) if self._is_repeat else found

    def _with_samples(self, run: Run, count: int) -> Run:
        if (other := replace(run, samples=count)) not in self.runs:
            self.runs[other], self.qualities[other] = self.runs[run], self.qualities[run]
            self.recounted.add(other)
        return other

    def _add_variants(
        self, run: Run, detectors: Sequence[Detector], layers: Layers = None, nested: bool = False
    ) -> dict[str, Scores]:
        """Score or train as `add_study_scores` does, but keep nothing but the scores."""
        self._is_repeat = True
        found: dict[str, Scores] = {}
        for (limit, learns, *_), specs in self._grouped(run, detectors).items():
            if learns:
                job, columns = self._training_job(run, specs, limit), {name: name for name in specs}
                rule, stored = "train_variants", job.spec.source.stored
            else:
                job, columns = self._scoring_job(run, specs, limit)
                rule, stored = "score_sweep", job.spec.stored
            spec = VariantsSpec(work=job.spec, layers=layers, nested=nested)
            path = f"{WORK}/variants/{key(run.hint, spec.model_dump())}.parquet"
            self.jobs[path] = replace(job, rule=rule, spec=spec, tracked="")
            found |= {name: Scores(path, columns[name], specs[name], stored) for name in specs}
        return found

    def _reads_by_layer(self, run: Run, detector: Detector) -> bool:
        """Tell whether each layer has a signal of its own, which the plan must then name."""
        specs = (
            self.specs.detector(self.models[run.model], _at_layer(detector, n)) for n in (1, 2)
        )
        return len({scorer_of(spec).signals for spec in specs}) > 1

    def _listed_layers(self, run: Run, detector: Detector) -> Sequence[int]:
        if (layers := self.study.sweeps.layers) != "all":
            return sorted({*layers})
        # Only a folder says the same before and after the download, whenever a job plans.
        model = self.runs[run].model
        config = known_config(model.source, None) if model.fingerprint else {}
        count = (config.get("text_config") or config).get(
            "num_hidden_layers", config.get("n_layer")
        )
        if count is None and not tables_only():
            raise UserError(
                f"sweeps: {detector.name} reads its layer while the model runs, so the layers must "
                "be known beforehand. List them in place of `all`, such as `[0, 8, 16]`."
            )
        return range((count or 0) + 1)

    def _add_layers(self, run: Run, detectors: Sequence[Detector]) -> Iterator[SweptScores]:
        apart = [detector for detector in detectors if self._reads_by_layer(run, detector)]
        points = [(d, layer) for d in apart for layer in self._listed_layers(run, d)]
        found = self._add_variants(run, [_at_layer(*point) for point in points])
        for detector, layer in points:
            yield SweptScores(detector.name, layer, found[_at_layer(detector, layer).name])
        layers = self.study.sweeps.layers
        others = [detector for detector in detectors if detector not in apart]
        found = self._add_variants(run, others, "all" if layers == "all" else sorted({*layers}))
        yield from (SweptScores(detector.name, None, found[detector.name]) for detector in others)

    def _swept_run(self, swept: Run, axis: str, value: float) -> Run:
        if axis == "samples":
            return self._with_samples(swept, int(value))
        if value == getattr(self.runs[swept].sampling, axis):
            return swept
        model, dataset = self.models[swept.model], self.datasets[swept.dataset]
        return self._add_labels(self.add_run(model, dataset, None, **{axis: value}))

    def add_sweeps(self) -> Iterator[tuple[str, Run, SweptScores]]:
        """Yield each point's axis, the run whose labels go with it, and its scores."""
        sweeps = self.study.sweeps
        if not (swept := self._answered.get((sweeps.model, sweeps.dataset))):
            return
        for axis in (axis for axis in AXES if getattr(sweeps, axis)):
            if not (detectors := swept_detectors(self.study, axis)):
                needed = "has the option `layer`" if axis == "layers" else "reads samples"
                log.warning(
                    "sweeps: `%s` is left out, since none of the swept detectors %s. Add one, such "
                    "as aic.",
                    *(axis, needed),
                )
            elif axis == "layers":
                yield from ((axis, swept, point) for point in self._add_layers(swept, detectors))
            else:
                for value in sorted({*getattr(sweeps, axis)}):
                    run = self._swept_run(swept, axis, value)
                    found = self._add_variants(run, detectors)
                    labelled = swept if axis == "samples" else run
                    for name in (detector.name for detector in detectors):
                        yield axis, labelled, SweptScores(name, value, found[name])

    def _is_random(self, run: Run, scores: Scores) -> bool:
        """Tell whether another seed gives a detector other inputs."""
        scorer = scorer_of(scores.detector)
        if self.models[run.model].samples:  # They are from a file, but a user's signal may draw.
            return bool(scorer.method.plugin and scorer.method.plugin.reads("seed"))
        return scorer.depends_on_seed

    def _add_seed(self, first: SeedScores, seed: int) -> SeedScores:
        """Plan a further seed. Whatever it cannot change stays the first one's."""
        self.specs = Specs(self.study.model_copy(update={"seed": seed}))
        run, trained = first.run, learners(self.study, "answer")
        if any(self._is_random(run, found) for found in first.scores.values()):
            # The greedy answers may differ too, so every detector scores this run's own.
            run = self._add_answers(self.models[run.model], self.datasets[run.dataset])
            scores = self._add_variants(run, self.study.detectors)
        else:
            trained = [d for d in trained if find(d.kind, d.path).method.learner not in SEEDLESS]
            scores = {**first.scores, **self._add_variants(run, trained)}
        nested = {**first.nested, **self._add_nested(run, trained)}
        self.specs = Specs(self.study)
        return SeedScores(seed, run, scores, nested)

    def _add_nested(self, run: Run, trained: Sequence[Detector]) -> dict[str, Scores]:
        return self._add_variants(run, [d for d in trained if d.variant_of], nested=True)

    def add_seeds(self, scores: Mapping[Run, Mapping[str, Scores]]) -> list[SeedScores]:
        """Return each seed's labelled runs. `scores` are the first seed's."""
        study, trained = self.study, learners(self.study, "answer")
        first = [
            SeedScores(study.seed, run, scores[run], self._add_nested(run, trained))
            for run in self._answered.values()
            if self.qualities[run]
        ]
        further = (study.seeds or [])[1:]
        if further and not first:
            log.warning(
                "seeds: only the first is run, since they repeat the metrics of whole answers, and "
                "this study has no labelled ones."
            )
        return [*first, *(self._add_seed(one, seed) for seed in further for one in first)]
