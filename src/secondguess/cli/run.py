"""Launch the workflow that the package carries."""

import os
import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path

from secondguess.errors import UserError
from secondguess.pipeline.studyfile import read_whole_study
from secondguess.runtime.shipped import SHIPPED


def profile_folder() -> str:
    """Return the SLURM profile of this folder, or else the package's."""
    if not find_spec("snakemake_executor_plugin_slurm"):
        raise UserError(
            "`--profile slurm` needs the `slurm` extra. Run `pip install "
            "snakemake-executor-plugin-slurm`."
        )
    return "slurm" if Path("slurm/config.yaml").exists() else str(SHIPPED / "slurm")


def _options(words: list[str]) -> list[str]:
    """Build Snakemake's options from what follows `secondguess run`."""
    studies = [word for word in words if word.lower().endswith((".yaml", ".yml"))]
    file = words[0] if words and not words[0].startswith("-") else next(iter(studies), "study.yaml")
    read_whole_study(Path(file))
    # Snakemake's options take several values, so the study's name cannot stay among them.
    rest = [word for word in words if word not in {file, "--configfile"}]
    rest = [part for w in rest for part in (w.split("=", 1) if w.startswith("--profile=") else [w])]
    for place, word in enumerate(rest[:-1]):
        if (word, rest[place + 1]) == ("--profile", "slurm"):
            rest[place + 1] = profile_folder()
    if not any(word.startswith(("--cores", "-c")) for word in rest):
        rest += ["--cores", "all"]
    return [*rest, "--snakefile", str(SHIPPED / "Snakefile"), "--configfile", file]


def command(words: list[str]) -> list[str]:
    """Build the command for a part of a study whose output goes to a file."""
    *options, flag, file = _options(words)
    return [sys.executable, "-m", "snakemake", *options, "--quiet", "rules", "host", flag, file]


def main(options: Namespace) -> None:
    needs_terminal = any(word == "--debug" or word.startswith("--logger") for word in options.words)
    program = ["-m", "snakemake"] if needs_terminal else [str(SHIPPED / "workflow/terminal")]
    words = [sys.executable, *program, *_options(options.words)]
    os.execv(words[0], words)  # so that signals and the exit status are Snakemake's own
