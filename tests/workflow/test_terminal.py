"""What `secondguess run` shows, in a pipe and on a pseudo-terminal, for a study without models."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios

import pytest
import yaml
from cluster import wait_for

COMMAND = [sys.executable, "-m", "secondguess", "run"]
MODEL = "Our [red]bot[/x] :smile:"
SCORES = "results/log/scores.parquet"


def write_detector(folder, line):
    head = "import pathlib, time\nfrom secondguess.detectors import detector\n@detector\n"
    (folder / "mine.py").write_text(f"{head}def mine(answer):\n    {line}\n")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("terminal")
    rows = [{"question": f"q{i}", "reply": f"{i % 2}{i}", "ok": i % 2 == 0} for i in range(40)]
    (folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    study = {
        "name": "log",
        "models": [{"name": MODEL, "answers": "reply", "correct": "ok"}],
        "datasets": ["log.jsonl"],
        "detectors": [{"name": "mine", "path": "mine.py"}],
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder


def in_a_pipe(folder, *words, status=0):
    run = subprocess.run([*COMMAND, *words], cwd=folder, capture_output=True, text=True)
    assert run.returncode == status, run.stderr
    assert "\x1b" not in run.stdout + run.stderr
    return run


def on_a_terminal(folder, *words, status=0, meanwhile=lambda process: None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 60))
    process = subprocess.Popen(
        [*COMMAND, *words],
        cwd=folder,
        env=os.environ | {"TERM": "xterm"},
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
        # Tests that a shell started in the background would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    meanwhile(process)
    shown = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
    assert process.wait() == status, shown
    return re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode()).replace("\r\n", "\n")


def test_a_failure_is_told_once_with_its_place_and_the_log_has_the_rest(folder):
    write_detector(folder, "print('chatter'); return 1 / 0")
    shown = in_a_pipe(folder, "study.yaml", SCORES, status=1).stderr
    assert shown.count("mine.py, line 5: ZeroDivisionError") == 1
    assert not re.search("Traceback|jobid|Error in rule|CalledProcessError|chatter", shown)
    log = (folder / re.search("The run's log is (.*)", shown)[1]).read_text()
    assert "Error in rule score_detector" in log
    assert "chatter" in log


def test_an_interruption_is_no_failure(folder):
    def interrupt(process):
        wait_for((folder / "begun").exists)
        os.killpg(process.pid, signal.SIGINT)

    write_detector(folder, "pathlib.Path('begun').touch(); time.sleep(600)")
    shown = on_a_terminal(folder, "study.yaml", SCORES, status=130, meanwhile=interrupt)
    assert "The run was stopped. Finished work is kept" in shown
    assert not re.search("Traceback|KeyboardInterrupt|failed", shown)


def test_a_run_ends_with_its_verdict_and_so_does_one_with_nothing_to_do(folder):
    write_detector(folder, "return int(answer[0])")
    shown = on_a_terminal(folder)
    verdict = (folder / "paper_figures/log/verdict.txt").read_text()
    table = (folder / "paper_figures/log/table3.txt").read_text()
    parts = [MODEL, "log (40 questions)", "s left", "in all", verdict[:30], "100.0", "report.html"]
    assert re.search(".*".join(map(re.escape, parts)), shown, re.DOTALL)
    assert re.search("Evaluating +━+ +done in", shown)
    assert not re.search("jobid|Job stats|profile", shown)
    assert max(map(len, shown.splitlines())) <= 60

    again = in_a_pipe(folder)
    assert "Nothing to be done" in again.stderr
    assert len(again.stderr.splitlines()) == 7
    assert again.stdout.startswith(f"\n{verdict.strip()}\n\n{table}")
    assert again.stdout.endswith("results/log/report.html\n")

    loud = in_a_pipe(folder, "--verbose")
    assert "Building DAG of jobs" in loud.stderr
    assert loud.stdout == again.stdout

    # After an edit, that verdict is not shown by a run that has not renewed it.
    write_detector(folder, "return -int(answer[0])")
    dry = in_a_pipe(folder, "--dry-run")
    assert "score_detector" in dry.stdout
    assert "log (40 questions)" in dry.stderr
    assert verdict[:30] not in dry.stdout
    assert in_a_pipe(folder, "study.yaml", "results/log/labels.parquet").stdout == ""


def test_a_wrong_option_gets_two_lines(folder):
    shown = in_a_pipe(folder, "--no-such-thing", status=2).stderr.splitlines()
    assert shown[0] == "Error: unrecognized arguments: --no-such-thing"
    assert len(shown) == 2
