"""The work of every job of a study that runs a model."""

from collections.abc import Mapping
from typing import Any

from secondguess.jobspec import ModelSpec
from secondguess.planning.plan import Plan
from secondguess.planning.resources import Demand, nominal_parameters, recorded_parameters
from secondguess.planning.workload import lengths_of

_BATCH = 32  # questions that a card is taken to decode at once
# Tokens for each answer.
_LABELLING = 400
_CONSULTING = 5000  # ten requests, each with a passage
_TRAINING = 1000


def demands_of(plan: Plan, has_gpu: bool) -> dict[str, Demand]:
    """Return each job's demand by its first output."""
    found: dict[str, Demand] = {}

    def add(output: str, model: ModelSpec, questions: int, tokens: float, **more: Any) -> None:
        if model.kind == "local":
            on_gpu = has_gpu and model.device != "cpu"
            found[output] = Demand(model, on_gpu, questions, tokens, **more)

    size = plan.study.shard_size
    for run in plan.runs.values():
        spec = plan.generations[run.generation]
        lengths = lengths_of(spec, plan.characters.get(run.selection), generous=True)
        for shard, count in zip(run.shards, run.counts, strict=True):
            steps = spec.sampling.max_new_tokens * max(1, count / _BATCH)
            add(shard, spec.model, count, count * (lengths.prompt + lengths.tree), steps=steps)
    for batch in plan.batches.values():
        add(batch.receipt, batch.model, min(size, batch.run.count), batch.tokens)
    for path, (run, labeller) in plan.labelling.items():
        add(path, labeller.model, min(size, run.count), run.count * _LABELLING)
    for path, (count, consultation) in plan.claims.consulting.items():
        add(path, consultation.generation.model, count, count * _CONSULTING)
    for name, run in plan.trained.items():
        output, model = plan.trained_scores(name), plan.trainings[name].model
        add(output, model, run.count, run.count * _TRAINING, loads_model=False)
    return found


def parameters_of(plan: Plan, model: ModelSpec, sizes: Mapping[str, int] | None = None) -> float:
    """Return a model's size: as downloaded, as `sizes` has it by record, or else by its name."""
    record = plan.record_of(model)
    known = recorded_parameters(record) or (sizes or {}).get(record)
    return known or nominal_parameters(model.source, plan.role_of(model))
