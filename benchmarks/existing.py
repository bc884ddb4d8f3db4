"""Time `secondguess run` on a file of existing answers, from an empty folder to the report.

The answers are seeded phrases of two to four words, and the study has the default settings.
The sentence encoder must have been downloaded before, or its download is timed too.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from secondguess.storage import store

WORDS = """
amber anchor autumn barley basin beacon birch bishop border bridge bronze canal canyon castle cedar
chapel charter cliff clover coast comet copper council county crown delta desert duke eagle empire
falcon ferry forest fortress fountain garden glacier granite harbor harvest heron island ivory
jasper journey kingdom lagoon lantern league lily maple marble market meadow mill monarch mountain
north oak ocean orchard palace pearl pilgrim pine plateau prairie prince quarry raven republic ridge
river saint salmon senate silver south sparrow spring station stone summit temple thistle tower
treaty tulip union valley velvet village violet walnut west willow windmill winter zephyr zinc
""".split()  # noqa: SIM905
CASES = {
    "correct": "answers with a `correct` column",
    "matching": "answers, half of them equal to their reference",
    "distinct": "answers, none equal to its reference",
}


def distinct_phrases(count: int, random: np.random.Generator) -> list[str]:
    """Draw phrases of two to four words, none of which comes twice."""
    phrases: dict[str, None] = {}
    while len(phrases) < count:
        numbers = random.integers(len(WORDS), size=random.integers(2, 5))
        phrases[" ".join(WORDS[number] for number in numbers)] = None
    return [*map(str, random.permutation([*phrases]))]


def rows_of(case: str, count: int) -> pd.DataFrame:
    """Return rows in which no answer comes twice, and about half of the answers are right."""
    random = np.random.default_rng(0)
    phrases, right = distinct_phrases(2 * count, random), random.random(count) < 0.5
    references, said, used = phrases[:count], phrases[count:], {*phrases}
    for row in np.flatnonzero(right):
        *others, last = references[row].split()
        if case != "distinct":
            said[row] = references[row]
        elif (turned := " ".join([last, *others])) not in used:
            said[row] = turned
            used.add(turned)
    questions = [f"What is the name of place number {row} on the old map?" for row in range(count)]
    judged = {"correct": right} if case == "correct" else {"answer": references}
    return pd.DataFrame({"question": questions, "said": said, **judged})


def measure(folder: Path) -> tuple[float, float, float]:
    """Return the seconds, the processor's seconds, and the peak of all processes together in GB."""
    command = [sys.executable, "-m", "secondguess", "run", "study.yaml"]
    started, before, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    with (folder / "run.log").open("w") as log:
        run = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.25)
    if run.returncode:
        sys.exit((folder / "run.log").read_text())
    seconds, after = time.perf_counter() - started, psutil.Process().cpu_times()
    used = after.children_user + after.children_system
    return seconds, used - before.children_user - before.children_system, peak / 1e9


def run_case(case: str, count: int, folder: Path) -> tuple[str, float, float, float]:
    folder.mkdir(parents=True)
    rows_of(case, count).to_csv(folder / "answers.csv", index=False)
    judged = ", correct: correct" if case == "correct" else ""
    (folder / "study.yaml").write_text(
        f"name: existing\nmodels: [{{name: mine, answers: said{judged}}}]\n"
        "datasets: [answers.csv]\n"
    )
    return f"{count:,} {CASES[case]}", *measure(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[25_000, 100_000])
    parser.add_argument("--cases", choices=CASES, nargs="+", default=[*CASES])
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the studies")
    parser.add_argument("--out", type=Path, help="a CSV file for the figures")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            run_case(case, count, (options.keep or Path(scratch)) / f"{case}-{count}")
            for case in options.cases
            for count in options.rows
        ]
    found = pd.DataFrame(rows, columns=["what", "seconds", "cpu_seconds", "peak_gb"]).round(2)
    print(found.to_string(index=False))
    if options.out:
        store.write_frame(options.out, found)


if __name__ == "__main__":
    main()
