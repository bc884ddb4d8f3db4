"""Find the workflow that the package carries, and run a part of it."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel holds the workflow, and an editable install finds the checkout's.
SHIPPED = PACKAGE / "_workflow" if (PACKAGE / "_workflow").is_dir() else PACKAGE.parents[1]


def snakemake_command(study: Path, *words: str) -> list[str]:
    """Build the command for some targets and options. It prints little but its faults."""
    options = ["--cores", "all", "--quiet", "rules", "host"]
    files = ["--snakefile", str(SHIPPED / "Snakefile"), "--configfile", str(study)]
    return [sys.executable, "-m", "snakemake", *words, *options, *files]
