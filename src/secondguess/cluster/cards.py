"""Choose a type of GPU that a model fits. SLURM knows the types' names, and not their memory."""

import re
from collections.abc import Mapping

# GiB of the smallest GPU of each name. 0 marks those for which the default torch has no kernels.
_SIZES = {
    **dict.fromkeys(["k80", "m40", "p40", "p100", "v100", "1080", "titanx", "titanv"], 0),
    **{"2080": 11, "t4": 15, "a4000": 16, "l4": 22, "a10": 22, "a30": 24, "a5000": 24},
    **{"3090": 24, "4090": 24, "a100": 40, "a40": 45, "l40": 45, "a6000": 48, "rtx8000": 48},
    **{"h100": 80, "gh200": 95, "h200": 140, "b200": 179},
}


def gigabytes_of(gpu_type: str) -> float | None:
    """Return the GiB that a name such as `a100`, `a100-80gb` or `1g.10gb` tells."""
    name = gpu_type.lower()
    known = (size for gpu, size in _SIZES.items() if re.search(rf"{gpu}(?!\d)", name))
    usual = next(known, None)
    stated = re.findall(r"(\d+)g(?:b|$)", name)
    if stated and usual != 0:
        return float(stated[-1])
    return usual


def smallest_fitting(sizes: Mapping[str, float | None], needed: float) -> str:
    """Return the smallest type that fits, or else one of unknown size, or else the largest."""
    known = {name: size for name, size in sizes.items() if size is not None}
    if fitting := [name for name, size in known.items() if size >= needed]:
        return min(fitting, key=known.__getitem__)
    unknown = [name for name in sizes if name not in known]
    return unknown[0] if unknown else max(known, key=known.__getitem__)
