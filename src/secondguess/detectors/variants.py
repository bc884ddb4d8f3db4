"""Spell out a sweep over layers, whose number is known only once the model has answered."""

from secondguess.config.specs import ScoringSpec, TrainingSpec
from secondguess.config.variants import VariantsSpec
from secondguess.detectors.catalog import scorer_of
from secondguess.records import Generation
from secondguess.storage import store


def spelt_out(spec: VariantsSpec) -> ScoringSpec | TrainingSpec:
    """Return the job's work, with a detector for each of its layers."""
    work = spec.work
    if spec.layers is None:
        return work
    stored = work.stored if isinstance(work, ScoringSpec) else work.source.stored
    last = len(next(iter(store.read_records(Generation, stored.shards))).last_states.means) - 1
    layers = range(last + 1) if spec.layers == "all" else spec.layers
    detectors = {
        f"{column}@{layer}": one.model_copy(update={"options": one.options | {"layer": layer}})
        for layer in layers
        for column, one in work.detectors.items()
        # States include the embedding output, so attention weights have one layer less.
        if layer != last or "inspection" not in scorer_of(one).signals
    }
    return work.model_copy(update={"detectors": detectors})
