"""The progress, the time left and the text of `secondguess run`, without a run."""

import io
import logging
import os
import re

import pytest

from secondguess.doctor.failures import describe_failure
from secondguess.pipeline.planner import plan_study
from secondguess.report.table import Cell, Section, Table, as_text
from secondguess.runtime import logs
from secondguess.runtime.progress import progress_bar
from secondguess.terminal.display import Bars, Lines, display_for, time_left
from secondguess.terminal.summary import results_text
from secondguess.terminal.text import printable, write
from secondguess.terminal.tracker import Step, Tracker
from secondguess.terminal.watch import error_text


@pytest.fixture
def job_log(tmp_path, monkeypatch):
    for logger in (logs.log, logging.getLogger("py.warnings")):
        monkeypatch.setattr(logger, "handlers", [])
        monkeypatch.setattr(logger, "propagate", True)
    monkeypatch.setattr(logging, "captureWarnings", lambda capture: None)
    logs.start_logging(path := str(tmp_path / "job.log"))
    yield path
    logs.log.handlers[0].close()


def test_a_jobs_shards_bar_and_warnings_reach_the_run(job_log, tmp_path):
    shards = (tmp_path / "0.parquet", tmp_path / "1.parquet")
    step = Step("sample_answers", job_log, 100, tuple(map(str, shards)), "running")
    with progress_bar("Answering", 4) as bar:
        bar.update(4)
    shards[0].touch()
    assert (step.look(), step.share) == ([], 0.5)  # The full bar is not counted twice.
    with progress_bar("Answering", 4) as bar:
        bar.update(2)
    logs.log.info("Nothing that matters.")
    logs.log.warning("Two\nlines.")
    assert (step.look(), step.share) == (["Warning: Two\n  lines."], 0.75)


def test_the_time_left_follows_the_pace_that_was_seen():
    first, second = (Step("sample_answers", name, 95) for name in "ab")
    tracker = Tracker([first, second])
    assert tracker.seconds_left() == (190, True)
    first.state = "running"
    tracker.advance(295)
    first.state, first.share = "done", 1
    assert tracker.seconds_left() == (95 * (295 + 5) / (95 + 5), True)
    assert time_left(tracker) == "5 min so far, about 5 min left"


def test_a_wait_for_a_server_makes_the_time_left_a_bound_until_it_has_a_pace():
    first, second = (Step("request_answers", name, None) for name in "ab")
    tracker = Tracker([first, second, Step("compute_auroc", "c", 1)])
    first.state = "running"
    tracker.advance(60)
    assert time_left(tracker) == "60 s so far, over 1 s left"
    first.state, first.share = "done", 1
    assert time_left(tracker) == "60 s so far, about 61 s left"


def test_a_file_gets_few_lines_however_long_the_run():
    step, stream = Step("sample_answers", "absent", 36_000, state="running"), io.StringIO()
    tracker, display = Tracker([step]), display_for(stream)
    assert type(display) is Lines
    for _ in range(3600):
        tracker.advance(10)
        display.draw(tracker)
    step.state = "done"
    display.draw(tracker)
    display.draw(tracker, is_last=True)
    lines = stream.getvalue().splitlines()
    assert lines[0] == "Answering: 0%. 30 s so far, about 10.0 hours left"
    assert lines[-1] == "Answering: done in 10.0 hours"
    assert len(lines) < 100


@pytest.mark.parametrize("width", [30, 50, 120])
def test_the_bars_fit_and_users_text_stays_text(width, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def fileno(self):
            return 0

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(os, "get_terminal_size", lambda number: os.terminal_size((width, 24)))
    tracker = Tracker([Step("compare_answers", "a", 9, state="running", share=0.5)])
    tracker.stages[0].seconds = 1
    display = Bars(stream := Terminal())
    display.draw(tracker)
    display.say("[/bold] :smile: \x1b]0;x\x07")
    display.draw(tracker, is_last=True)
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", stream.getvalue())
    assert "[/bold] :smile:  ]0;x" in shown
    assert re.search("Reading answers .*50%", shown)
    assert ("━" in shown) == (width > 30)
    assert max(map(len, shown.splitlines())) <= width


@pytest.mark.parametrize("width", [40, 60, 200])
def test_wide_tables_are_cut_between_columns_and_lose_no_cell(width, tmp_path):
    def table(title, names):
        cells = [Cell(f"{title}{name}", note="[50.0, 60.0]") for name in names]
        section = Section("Model", [[Cell("msp"), *cells]])
        caption = "x" * 88 + " Holm-corrected."  # `as_text` breaks this at its hyphen
        return as_text(Table(title, caption, ["Detector", *names], [section]))

    (file := tmp_path / "table.txt").write_text(f"{table('T', 'abcde')}\n{table('Other', 'fg')}")
    shown = results_text(tmp_path / "absent", file, {"Report": "a.html"}, width)
    for cell in ("Ta", "Tb", "Tc", "Td", "Te", "Otherf", "Otherg"):
        assert len(re.findall(rf"^msp .*{cell} \[50.0, 60.0\]", shown, re.MULTILINE)) == 1
    assert max(len(line) for line in shown.splitlines() if "xx" not in line) <= width
    assert shown.count("Holm-corrected.") == 2
    assert results_text(tmp_path / "absent", file, {}, None) == file.read_text().rstrip()


def test_marks_survive_an_ascii_terminal_and_a_closed_pipe_stops_nothing():
    assert printable("80.0†△ é", "ascii") == "80.0+^ ?"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stream:
        write(stream, "lost")
        assert os.path.samestat(os.fstat(writer), os.stat(os.devnull))  # noqa: PTH116


@pytest.mark.parametrize(
    ("exception", "text", "message"),
    [
        ("WorkflowError", 'WorkflowError in file "a", line 1:\nMend it.\n  File "a"', "Mend it."),
        ("KeyError", 'KeyError in file "a", line 1:\n3\n  File "a", line 1', "KeyError: 3"),
        ("OSError", f'{logs.TRACEBACK}\n  File "a"\n    b()\nOSError: full\n', "OSError: full"),
        ("LockException", "LockException:\nError: Directory cannot be locked.", "Another run is"),
    ],
)
def test_snakemakes_errors_are_reduced_to_their_messages(exception, text, message):
    assert error_text(exception, text).startswith(f"Error: {message}")
    assert "File" not in error_text(exception, text)


def test_many_failures_are_told_briefly_and_without_tracebacks(tmp_path):
    (file := tmp_path / "a.csv").write_text("question,a\nq,x\n")
    models = [{"name": "m", "answers": "a"}]
    plan = plan_study({"name": "x", "models": models, "datasets": [str(file)]})
    crash = f'{logs.CRASH_MARK}\n{logs.TRACEBACK}\n  File "a"\nOSError: full\n'
    texts = [crash, crash, *(f"{logs.ERROR_MARK}Mend question {i}.\n" for i in range(7))]
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.log").write_text(text)
    told = describe_failure(plan, {str(log): "" for log in tmp_path.glob("*.log")}, bool)
    assert told.count("Unexpected error: OSError: full\n2 jobs failed") == 1
    assert told.count("Mend question") == 4
    assert "3 more failed" in told
    assert "Traceback" not in told
