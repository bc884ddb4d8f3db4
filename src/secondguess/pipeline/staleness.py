"""Tell from the files alone which jobs must run, and what each must wait for.

Costly work lies under a key that says all that determines it, so it is current if it exists. Any
other job leaves a signature of its settings, its code and the signatures of its inputs' jobs.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from secondguess.pipeline.plan import Job
from secondguess.storage import store
from secondguess.storage.fingerprints import code_fingerprint, module_file
from secondguess.storage.keys import digest


class Signatures:
    """`jobs` are by their outputs, and `script_of` gives the script of a rule."""

    def __init__(self, jobs: Mapping[str, Job], script_of: Callable[[str], Path]) -> None:
        self._jobs, self._script_of = jobs, script_of
        self._known: dict[str, str] = {}

    def of(self, name: str) -> str:
        if name not in self._known:
            job = self._jobs[name]
            code = code_fingerprint(
                self._script_of(job.rule), *filter(None, map(module_file, job.modules))
            )
            derived = [
                f for f in job.inputs if f in self._jobs and self._jobs[f].tracked is not None
            ]
            self._known[name] = digest(job.tracked, code, [*map(self.of, derived)])
        return self._known[name]

    def is_current(self, name: str, file: Path) -> bool:
        """A model's work from a release without signatures is kept, and signed now.

        The labels `nli` and `judge` are not, since that release accepted `5` for `-5` unasked.
        """
        job = self._jobs[name]
        is_kept = job.demand and job.demand.loads_model and job.rule != "judge_answers"
        if is_kept and not file.exists() and Path(name).exists():
            store.write_text(file, self.of(name))
        return file.exists() and file.read_text(encoding="utf-8") == self.of(name)


def awaited_receipts(jobs: Mapping[str, Job]) -> dict[str, str]:
    """Map each shard to the receipt that its readers wait for, unless other jobs stored them all.

    A receipt for files that have since been deleted is removed, so that its job runs again.
    """
    awaited: dict[str, str] = {}
    for receipt, job in ((receipt, job) for receipt, job in jobs.items() if job.writes):
        # Signals are computed again if the answers that they describe are.
        read = [file for file in job.inputs if file.endswith(".parquet")] if job.demand else []
        if not all(Path(file).exists() for file in (*job.writes, *read)):
            Path(receipt).unlink(missing_ok=True)
        elif not Path(receipt).exists():
            continue
        awaited |= dict.fromkeys(job.writes, receipt)
    return awaited


def inputs_of(output: str, job: Job, receipts: Mapping[str, str]) -> list[str]:
    """Return what a job waits for. Finished work waits for nothing, or it would be made again."""
    files = [*dict.fromkeys(receipts.get(file, file) for file in (*job.inputs, *job.twins))]
    if job.tracked is None and Path(output).exists():
        return [file for file in files if Path(file).exists()]
    return files
