"""Draw a run's progress: in place on a terminal, and as a few plain lines anywhere else."""

import os
from contextlib import suppress
from importlib.util import find_spec
from typing import TextIO

from secondguess.terminal.text import duration, printable, width_of, wrapped, write
from secondguess.terminal.tracker import Stage, Tracker


def time_left(tracker: Tracker) -> str:
    left, is_whole = tracker.seconds_left()
    bound = "about" if is_whole else "over"
    if any(stage.count("failed") for stage in tracker.stages):
        bound = "perhaps"  # It counts the jobs that a failure may block.
    return f"{duration(tracker.elapsed)} so far, {bound} {duration(left)} left"


def _state(stage: Stage) -> str:
    done, jobs = stage.count("done"), len(stage.steps)
    if done == jobs:
        return f"done in {duration(stage.seconds)}"
    if failed := stage.count("failed"):
        return f"{failed} of {jobs} failed"
    return f"{int(100 * stage.share)}%" if stage.seconds or done else "waiting"


class Lines:
    """A line when a stage ends, and now and then one for the stages that are running."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._told: set[tuple[str, bool]] = set()
        self._last = 0.0

    def say(self, text: str) -> None:
        write(self._stream, wrapped(text, width_of(self._stream)))

    def draw(self, tracker: Tracker, is_last: bool = False) -> None:
        for stage in tracker.stages:
            is_done = stage.count("done") == len(stage.steps)
            if (is_done or stage.count("failed")) and (stage.name, is_done) not in self._told:
                self._told.add((stage.name, is_done))
                self.say(f"{stage.name}: {_state(stage)}")
        # Twice a minute at first, and every ten minutes in a run of hours.
        if not is_last and tracker.elapsed - self._last >= min(max(30, tracker.elapsed / 10), 600):
            self._last = tracker.elapsed
            running = [f"{s.name}: {_state(s)}" for s in tracker.stages if s.count("running")]
            self.say(". ".join([*running, time_left(tracker)]))


class Bars(Lines):
    """A bar for each stage, redrawn below all else that is said."""

    def __init__(self, stream: TextIO) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__(stream)
        self._console = Console(file=stream, markup=False, emoji=False, highlight=False)
        self._live = Live(
            console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        )

    def say(self, text: str) -> None:
        text = printable(wrapped(text, width_of(self._stream)), self._console.encoding)
        with suppress(OSError):
            self._console.print(text, soft_wrap=True)

    def draw(self, tracker: Tracker, is_last: bool = False) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 2))
        room = min((width_of(self._stream) or 80) - 36, 30)
        for stage in tracker.stages:
            style = "red" if stage.count("failed") else "" if stage.count("running") else "dim"
            name, state = (Text(text, style) for text in (stage.name, _state(stage)))
            bar = ProgressBar(1, stage.share, room, complete_style="cyan", finished_style="green")
            grid.add_row(name, *([bar] if room >= 8 else []), state)
        footer = f"{duration(tracker.elapsed)} in all" if is_last else time_left(tracker)
        with suppress(OSError):  # A closed terminal is no reason to stop a study.
            # rich would measure the standard streams, which now lead to the log.
            columns, rows = os.get_terminal_size(self._stream.fileno())
            self._console.size = (columns or 80, rows or 24)
            self._live.update(Group(Text(), grid, Text(footer)), refresh=True)
            if not self._live.is_started:
                self._live.start(refresh=True)
                self._console.show_cursor()  # A run that is killed could not bring it back.
            if is_last:
                self._live.stop()


def display_for(stream: TextIO) -> Lines:
    """A cluster's launcher may lack rich, and then gets lines too."""
    can_redraw = stream.isatty() and os.environ.get("TERM", "dumb") not in {"dumb", "unknown"}
    return Bars(stream) if can_redraw and find_spec("rich") else Lines(stream)
