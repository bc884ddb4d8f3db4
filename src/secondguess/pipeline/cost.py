"""The one cost model: a job's `Demand` gives both its request to a scheduler and its estimate."""

import json
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from secondguess.config.specs import ModelSpec
from secondguess.models.checkpoints import Size

# Sustained operations per second. A GPU's are assumed: about a tenth of an A100's peak in 16 bits,
# and half of it in float32.
_GPU_SPEED, _GPU_FLOAT32_SPEED, _CPU_SPEED = 3e13, 1e13, 5e10
_STEP_SECONDS = 0.05  # of one decoding step on a GPU, however few rows it has
_START_SECONDS, _DISK_SPEED = 480, 1e8  # a slow shared disk, in bytes per second
_HELPERS = {"large": 305e6, "MiniLM": 11e6, "": 43e6}  # parameters, without the embeddings


def nominal_parameters(source: str, role: str) -> float:
    """Guess a model's size from its name. A language model without one is taken for 1B."""
    if role != "generator":
        return next(size for word, size in _HELPERS.items() if word in source)
    named = re.search(r"(\d+(?:\.\d+)?)([mb])\b", source.lower().replace("_", "-"))
    return float(named[1]) * {"m": 1e6, "b": 1e9}[named[2]] if named else 1e9


def recorded_size(record: str) -> Size | None:
    """Return the size that a download noted. If its record is damaged, the job says so."""
    try:
        noted = json.loads(Path(record).read_bytes())
        return Size(int(noted["parameters"]), noted.get("packed_bytes", 0))
    except (FileNotFoundError, ValueError):
        return None


def weight_bytes(parameters: float, bytes_each: int, packed_bytes: int = 0) -> float:
    """A quantised checkpoint has some layers in 16 bits, which float32 at most doubles."""
    return (packed_bytes / 2 or parameters) * bytes_each


def gpu_gigabytes(weights: float) -> float:
    """Return the GiB that a model's cards need together: its weights, and room for a batch."""
    return 1.2 * weights / 2**30 + 2


@dataclass(frozen=True)
class Demand:
    """The work of one model job. The methods take the model's number of parameters."""

    model: ModelSpec
    questions: int  # whose records it holds at once
    tokens: float  # at most
    steps: float = 0  # of decoding, one after the other
    loads_model: bool = True  # training does not, but its features grow with the model
    usual_tokens: float = 0  # for estimates, which leave out labels and training
    stored_bytes: float = 0
    has_gpu: bool = True  # whether the machine has one
    packed_bytes: int = 0  # of a quantised model's weights, once its `Size` is known

    def __add__(self, other: "Demand") -> "Demand":
        names = ("tokens", "usual_tokens", "stored_bytes")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in names})

    @property
    def on_gpu(self) -> bool:
        return self.has_gpu and self.model.may_use_cuda

    @property
    def gpus(self) -> int:
        if not self.on_gpu:
            return 0
        return self.model.gpus if self.loads_model else 1

    @property
    def _bytes_each(self) -> int:
        dtype = self.model.dtype
        return 2 if dtype.endswith("16") or (dtype == "auto" and self.on_gpu) else 4

    def _weight_bytes(self, parameters: float) -> float:
        return weight_bytes(parameters, self._bytes_each, self.packed_bytes)

    def gigabytes_per_gpu(self, parameters: float) -> float:
        """Return the GiB that each of its cards needs."""
        if not self.gpus:
            return 0
        return gpu_gigabytes(self._weight_bytes(parameters) if self.loads_model else 0) / self.gpus

    def memory_mb(self, parameters: float) -> int:
        """A processor holds a second copy of up to 8 GB of the weights while it packs them."""
        weights = self._weight_bytes(parameters) / 1e6
        packed = 0 if self.on_gpu else min(weights, 8000)
        return math.ceil(weights + packed + 5000 + 2 * self.questions)

    def computing_seconds(self, parameters: float) -> float:
        """A token takes two operations for each parameter."""
        if not self.on_gpu:
            return 2 * parameters * self.tokens / _CPU_SPEED
        speed = _GPU_SPEED if self._bytes_each == 2 else _GPU_FLOAT32_SPEED
        return 2 * parameters * self.tokens / speed + self.steps * _STEP_SECONDS

    def minutes(self, parameters: float) -> int:
        """Allow for starting, for loading, and for twice the computing."""
        loading = self._weight_bytes(parameters) / _DISK_SPEED
        return math.ceil((_START_SECONDS + loading + 2 * self.computing_seconds(parameters)) / 60)

    def amounts(self, parameters: float, attempt: int) -> dict[str, int]:
        """Return its memory and time, as Snakemake names them. Each retry doubles both."""
        first = {"mem_mb": self.memory_mb(parameters), "runtime": self.minutes(parameters)}
        return {name: amount * 2 ** (attempt - 1) for name, amount in first.items()}
