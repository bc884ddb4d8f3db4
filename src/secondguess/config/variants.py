"""What the planner tells a job that scores answers again, for a sweep or for a further seed."""

from typing import Literal

from secondguess.config.specs import ScoringSpec, Spec, TrainingSpec

Layers = Literal["all"] | list[int] | None


class VariantsSpec(Spec):
    """With `layers`, each detector has a column for each layer, named `COLUMN@LAYER`."""

    work: ScoringSpec | TrainingSpec
    layers: Layers = None
    nested: bool = False  # whether training gives the scores by which a grid's variant is chosen
