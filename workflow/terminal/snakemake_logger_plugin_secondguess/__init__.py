"""The logger plugin that hands Snakemake's events to the watch, in place of printing them."""

import logging
import sys

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from secondguess.terminal import watch

# These have no event of their own. Should their words change, a run only says less.
STOPS = ("Terminating processes on user request", "Will exit after finishing")
WAITS = ("Creating conda environment", "Pulling singularity image")
IDLE = "Nothing to be done"
# Each of these options asks for Snakemake's own output.
LOUD = ("dryrun", "verbose", "quiet", "printshellcmds", "show_failed_logs", "debug_dag")


class LogHandler(LogHandlerBase):
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        sys.stderr = sys.__stderr__
        watch.current.is_dry = self.common_settings.dryrun
        watch.current.is_alone = not any(getattr(self.common_settings, name) for name in LOUD)

    @property
    def writes_to_stream(self) -> bool:
        return watch.current.is_alone

    def emit(self, record: logging.LogRecord) -> None:
        run, event, text = watch.current, getattr(record, "event", None), record.getMessage()
        if event == LogEvent.WORKFLOW_STARTED:
            run.is_executing = True
            if not run.is_dry:  # Then it follows the list of jobs.
                run.say(run.plan)
        elif text.startswith(STOPS):
            run.is_stopped = True
            run.say("Stopping, when the running jobs have ended.")
        elif not run.is_alone:
            return
        elif event == LogEvent.JOB_INFO:
            run.job_started(record.jobid, record.log)
        elif event == LogEvent.JOB_FINISHED:
            run.job_ended(record.job_id, "done")
        elif event == LogEvent.JOB_ERROR:
            run.job_ended(record.jobid, "failed", record.rule_msg or "")
        elif record.levelno >= logging.ERROR:
            run.error = watch.error_text(getattr(record, "exception", ""), text)
        elif record.levelno == logging.WARNING or text.startswith(WAITS):
            run.say(text.strip())
        elif text.startswith(IDLE):
            run.say("\nNothing to be done: all that was asked for is up to date.")
        elif not run.is_executing:
            run.held.append(text)
