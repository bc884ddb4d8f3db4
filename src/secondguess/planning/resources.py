"""What a model job asks for. The estimates are generous, and each retry doubles them."""

import json
import math
from pathlib import Path

from secondguess.jobspec import ModelSpec

# Sustained arithmetic speeds that slow hardware still reaches, in operations per second.
_GPU_SPEED, _CPU_SPEED = 5e12, 5e10


def parameters_in(record: str) -> int:
    """Until the download has run this raises FileNotFoundError, which Snakemake shows as <TBD>."""
    try:
        count: int = json.loads(Path(record).read_bytes())["parameters"]
    except ValueError:
        return 0  # the job itself says that the record is damaged
    return count


def memory_mb(record: str, model: ModelSpec, questions: int, attempt: int) -> int:
    """The weights twice, as read and as placed, then the caches and the shard's records."""
    weights = parameters_in(record) * (2 if model.dtype.endswith("16") else 4) / 1e6
    return math.ceil(min(2 * weights, weights + 8000) + 5000 + 2 * questions) << (attempt - 1)


def minutes(record: str, model: ModelSpec, tokens: int, attempt: int) -> int:
    """Loading from a slow shared disk, then two operations per parameter and token."""
    parameters = parameters_in(record)
    speed = _CPU_SPEED if model.device == "cpu" else _GPU_SPEED
    seconds = 600 + 2 * parameters / 5e7 + 2 * parameters * tokens / speed
    return math.ceil(seconds / 60) << (attempt - 1)
