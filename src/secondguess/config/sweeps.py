"""The settings that a study varies, one at a time."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, field_validator

from secondguess.config.fields import LISTED, Fraction, Name, Names, Temperature
from secondguess.config.settings import Settings


class Sweeps(Settings):
    model: Name | None = None
    """Which of the study's models. By default, the first."""
    dataset: Name | None = None
    """Which of the study's datasets. By default, the model's first."""
    label: Name | None = None
    """Which of the study's labels Figure 2 uses. By default `semantic`, or else the first."""
    detectors: Names = None
    """Which of the study's detectors. By default, all that a setting [applies
    to](../docs/experiments.md#sweeps)."""
    thresholds: dict[str, Annotated[list[Fraction], LISTED]] = {}
    """Table 4: for each label's name, the thresholds to try."""
    samples: Annotated[list[Annotated[int, Field(ge=2, le=1000)]], LISTED] = []
    """Figure 2a. This model and dataset are sampled once, with the largest count."""
    layers: Literal["all"] | list[NonNegativeInt] = []
    """Figure 2b, for the detectors with the option `layer`. 0 is the embedding output."""
    temperature: Annotated[list[Temperature], LISTED] = []
    """Figure 2c. Each value other than the study's own samples again."""
    top_k: Annotated[list[NonNegativeInt], LISTED] = []
    """Figure 2d. Each value other than the study's own samples again."""

    @field_validator("layers", mode="before")
    @classmethod
    def _one_layer(cls, layers: Any) -> Any:
        return [layers] if isinstance(layers, int) else layers
