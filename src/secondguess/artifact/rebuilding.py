"""Make a study's numbers, tables and figures again, from its scores and labels alone."""

import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from secondguess.artifact.finished import FinishedStudy
from secondguess.artifact.scratch import scratch_folder
from secondguess.errors import UserError
from secondguess.pipeline.tables_only import planning_tables_only
from secondguess.runtime.shipped import snakemake_command

# These files of `results/<name>/` hold no text, and all that `RULES` read.
SOURCES = (
    *("scores.parquet", "labels.parquet", "answer_stats.parquet", "sweeps.parquet"),
    *("claims.parquet", "transfer.parquet", "picks.parquet", "costs.csv", "models.csv"),
    *("seed_scores.parquet", "seed_labels.parquet", "nested_scores.parquet"),
)
RULES = (
    *("compute_auroc", "compute_correlations", "find_thresholds", "evaluate_sweeps"),
    *("judge_claims", "compare_published", "evaluate_claims", "evaluate_transfer"),
    *("evaluate_picks", "evaluate_seeds", "evaluate_means"),
    *("render_tables", "render_figure", "render_paper"),
)
Outputs = Mapping[Path, bytes]


def is_table(file: Path) -> bool:
    """Tables are rounded. The other files' last digits and pixels may differ between machines."""
    return file.suffix in {".tex", ".txt"}


def outputs_in(folder: Path, name: str) -> dict[Path, bytes]:
    """Read the files that a rebuild may write, by their paths in `folder`."""
    files = [*folder.glob(f"paper_figures/{name}/*"), *folder.glob(f"results/{name}/*")]
    return {
        file.relative_to(folder): file.read_bytes()
        for file in sorted(files)
        if file.suffix in {".tex", ".txt", ".png", ".pdf", ".csv", ".parquet"}
        and file.name not in SOURCES
    }


def rebuild(folder: Path, file: Path, name: str) -> Outputs:
    """Rebuild the study `file` in its working folder, and return what was written."""

    def times() -> dict[Path, int]:
        return {path: (folder / path).stat().st_mtime_ns for path in outputs_in(folder, name)}

    before = times()
    words = [f"paper_figures/{name}/paper.tex", "--forceall", "--allowed-rules", *RULES]
    with planning_tables_only():
        done = subprocess.run(
            snakemake_command(file, *words),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    if done.returncode:
        raise UserError(f"The tables of {name} could not be rebuilt:\n{done.stdout.strip()}")
    written = {path for path, time in times().items() if time != before.get(path)}
    return {path: content for path, content in outputs_in(folder, name).items() if path in written}


def rebuilt_copy(finished: FinishedStudy) -> Outputs:
    with scratch_folder(finished.config) as (folder, file):
        (folder / finished.results).mkdir(parents=True, exist_ok=True)
        for source in (finished.results / name for name in (*SOURCES, "provenance.json")):
            if source.exists():
                shutil.copyfile(source, folder / source)
        return rebuild(folder, file, finished.study.name)


def differing(rebuilt: Outputs, before: Outputs) -> list[Path]:
    return [file for file, content in rebuilt.items() if before.get(file) != content]


def listed(files: Iterable[Path]) -> str:
    return "".join(f"\n  {file}" for file in files)
