"""Follow a run for `secondguess run`, inside Snakemake's own process.

workflow/terminal/ opens the watch, and feeds it Snakemake's log events from the logger's thread.
The workflow's handlers tell it what is due and why it failed. Plain `snakemake` has no watch.
"""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import Literal

from secondguess.runtime.logs import TRACEBACK, exception_in
from secondguess.terminal.display import display_for
from secondguess.terminal.text import write
from secondguess.terminal.tracker import Step, Tracker

_STOPPED = "The run was stopped. Finished work is kept, and the same command goes on from there."
_LOCKED = (
    "Another run is using this folder, or one was killed here. If none is running, add "
    "`--unlock` to this command, and then run it again without."
)


def error_text(exception: str, text: str) -> str:
    """Reduce one of Snakemake's errors to its message."""
    head, _, body = text.partition(":\n")
    if exception == "LockException":
        text = _LOCKED
    elif text.startswith(TRACEBACK):
        text = exception_in(text)
    elif exception and body and head.startswith(exception):
        text = re.split(r'\n  File "', body)[0]
        is_worded = exception == "WorkflowError" or exception.endswith("Exception")
        text = text if is_worded else f"{exception}: {text}"
    return f"Error: {text.strip().removeprefix('Error: ')}"


class Watch:
    def __init__(self) -> None:
        self.is_alone = True  # and not beside Snakemake's own output, as with --verbose
        self.is_dry = False
        self.is_executing = False  # and not listing, drawing or unlocking
        self.is_stopped = False
        self.held: list[str] = []  # what Snakemake said before it was clear which
        self.causes: dict[str, str] = {}  # by a job's log, what the executor knows of its end
        self.error = ""  # Snakemake's last. Earlier ones are single jobs', which `failure` has.
        self.failure = ""
        self.plan = ""
        self.show_results: Callable[[], None] = lambda: None
        self.log = ""
        self._said: set[str] = set()
        self._jobs: dict[int, Step] = {}
        self._tracker = Tracker([])
        self._streams = {number: os.dup(number) for number in (1, 2)}
        self._display = display_for(os.fdopen(self._streams[2], "w", encoding=sys.stderr.encoding))
        self._lock, self._over = threading.RLock(), threading.Event()
        self._drawer = threading.Thread(target=self._keep_drawing, daemon=True)

    def say(self, *texts: str) -> None:
        """Show each text, unless it has been shown: every shard's job would warn alike."""
        with self._lock:
            for text in texts:
                if text and text not in self._said:
                    self._said.add(text)
                    self._display.say(text)

    def begin(self, steps: Iterable[Step], log: str) -> None:
        """Draw the progress, and send all else that this process and its jobs print to the log."""
        self._tracker, self.log = Tracker(steps), os.path.relpath(log)
        # Jobs inherit a file and not a pipe, so they neither block on this process nor die with it.
        with open(log, "ab") as file:  # noqa: PTH123
            _point(dict.fromkeys(self._streams, file.fileno()))
        self._drawer.start()

    def job_started(self, number: int, logs: Iterable[str]) -> None:
        with self._lock:
            for step in filter(None, map(self._tracker.steps.get, logs)):
                self._jobs[number] = step
                step.state, step.share = "running", 0

    def job_ended(self, number: int, state: Literal["done", "failed"], cause: str = "") -> None:
        with self._lock:
            if step := self._jobs.get(number):
                self.causes[step.log] = cause
                self.say(*step.look())
                if state == "done" or not self.is_stopped:
                    step.state, step.share = state, state == "done"

    def _keep_drawing(self) -> None:
        before, is_last = time.monotonic(), False
        while not is_last:
            is_last, now = self._over.wait(0.5), time.monotonic()
            with self._lock:
                self.say(*self._tracker.advance(now - before))
                self._display.draw(self._tracker, is_last)
            before = now

    def close(self, has_succeeded: bool) -> None:
        """Leave the last state of the progress, and then the results or why there are none."""
        if self.log:
            self._over.set()
            self._drawer.join()
            _point(self._streams)
        if not has_succeeded:
            reasons = [self.failure, _STOPPED * self.is_stopped]
            if self.is_alone and not any(reasons):
                reasons = [self.error] if self.error else self.held
            reasons += [f"The run's log is {self.log}"] * bool(self.log)
            self.say("\n" * bool(self.log) + "\n".join(filter(None, reasons)))
        elif not self.is_executing:
            self.say(*self.held)
        elif self.is_dry:
            self.say("\n" + self.plan)
        else:
            self.show_results()


def _point(targets: dict[int, int]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    for number, target in targets.items():
        os.dup2(target, number)


current: Watch | None = None


def say(text: str) -> None:
    """Tell the user, whether or not the run is watched."""
    if current:
        current.say(text)
    else:
        write(sys.stderr, text)
