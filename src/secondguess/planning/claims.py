"""The jobs that cut a study's answers into claims, and label those."""

from dataclasses import replace

from secondguess.config import Model
from secondguess.jobspec import ConsultSpec, SplitSpec
from secondguess.keys import key
from secondguess.planning.work import Run, Work

CLAIMS_VERSION = 1


class ClaimWork:
    def __init__(self, work: Work, main: list[Run]) -> None:
        self._work, self._settings = work, work.study.claim_settings
        self.splits: dict[str, SplitSpec] = {}
        self.consultations: dict[str, ConsultSpec] = {}
        self.consulting: dict[str, tuple[int, ConsultSpec]] = {}  # by shard, with its size
        self.inputs: dict[str, dict[str, str]] = {}  # of each shard of claims or replies, by name
        own = {(run.model, run.dataset): run for run in main}
        self.runs = [
            self._split(own.get((model.name, dataset.name)) or work.run(model, dataset, samples=0))
            for model, dataset in work.study.claim_places
        ]

    def sampled(self, run: Run, limit: int | None) -> Run:
        """Given answers get samples only where a detector reads them: long ones are costly."""
        model, dataset = self._work.models[run.model], self._work.datasets[run.dataset]
        if not dataset.has_claims:
            return run
        return self._split(self._work.run(model, dataset, limit, samples=self._settings.samples))

    def verdicts(self, run: Run) -> list[str]:
        """The judge's replies, if it labels this run."""
        judge = self._settings.judge
        if judge is None or self._work.datasets[run.dataset].has_claims:
            return []
        return run.shards_in(f"replies/{self._consult(run, judge)}")

    def _note(self, run: Run, folder: str, **further: list[str]) -> None:
        inputs = {"questions": run.questions, "answers": run.shards, **further}
        for number, shard in enumerate(run.shards_in(folder)):
            self.inputs[shard] = {name: paths[number] for name, paths in inputs.items() if paths}

    def _consult(self, run: Run, model: Model) -> str:
        """For the run's claims, or for their labels if it has them."""
        dataset = self._work.datasets[run.dataset]
        spec = self._work.specs.consultation(model, dataset, "judge" if run.split else "extract")
        asked = self._work.generation_key(spec.generation)
        name = key(spec.purpose, asked, spec.language, run.generation, run.split, CLAIMS_VERSION)
        name = self._work.answers_key(f"replies/{name}", spec.generation.model)
        self.consultations[name] = spec
        for shard, count in zip(run.shards_in(f"replies/{name}"), run.counts, strict=True):
            self.consulting[shard] = count, spec
        self._note(run, f"replies/{name}", claims=run.claims)
        return name

    def _split(self, run: Run) -> Run:
        spec, extractor = self._work.specs.split(self._work.datasets[run.dataset]), ""
        if self._settings.extractor and not spec.given:
            extractor = self._consult(run, self._settings.extractor)
        name = key(spec.unit, spec.model_dump(), run.generation, extractor, CLAIMS_VERSION)
        self.splits[name] = spec
        replies = run.shards_in(f"replies/{extractor}") if extractor else []
        self._note(run, f"claims/{name}", replies=replies)
        return replace(run, split=name)
