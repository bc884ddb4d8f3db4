"""A job's log. The run that started the job reads its progress, warnings and error from there."""

import logging
import re
from pathlib import Path

ERROR_MARK = "\nError: "  # before the message of a job that stopped itself
CRASH_MARK = "The job failed unexpectedly. Finished work is kept."  # before its traceback
TRACEBACK = "Traceback (most recent call last):"

_PROGRESS = re.compile(r"^Progress: (\d+)%$", re.MULTILINE)
_WARNING = re.compile(r"^Warning: .*(?:\n  .*)*(?=\n)", re.MULTILINE)

log = logging.getLogger("secondguess")
_progress = log.getChild("progress")


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if record.levelno == logging.WARNING and record.name.startswith(log.name):
            return "Warning: " + text.replace("\n", "\n  ")
        return text


def start_logging(path: str) -> None:
    record, echo = logging.FileHandler(path, mode="w", encoding="utf-8"), logging.StreamHandler()
    echo.setLevel(logging.INFO)
    for handler in (record, echo):
        handler.setFormatter(_Formatter())
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    _progress.setLevel(logging.DEBUG)
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(record)


def note_progress(percent: int) -> None:
    _progress.debug("Progress: %d%%", percent)


def text_of(file: str) -> str:
    """Return a log, which is empty until its job has begun."""
    try:
        return Path(file).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def progress_in(text: str) -> float:
    """Return the share that the last line of progress gives."""
    return int(["0", *_PROGRESS.findall(text)][-1]) / 100


def warnings_in(text: str) -> list[str]:
    return _WARNING.findall(text)


def _after(mark: str, file: str) -> str | None:
    _, found, rest = text_of(file).rpartition(mark)
    return rest.strip() if found else None


def refusal_in(file: str) -> str | None:
    """Return the message with which a job stopped itself. Trying it again would change nothing."""
    return None if _after(CRASH_MARK, file) else _after(ERROR_MARK, file)


def exception_in(text: str) -> str:
    """Return the line that names the exception of the last traceback, if there is one."""
    _, found, rest = text.rpartition(TRACEBACK)
    return next((line for line in rest.splitlines() if found and line[:1].strip()), "")


def crash_in(file: str) -> str:
    """Return the exception that a job did not expect, if its log has one."""
    return exception_in(_after(CRASH_MARK, file) or "")
