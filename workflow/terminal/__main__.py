"""Run Snakemake under a watch. `secondguess run` becomes this process, with Snakemake's options.

Python puts this folder on its path, where Snakemake finds the logger plugin.
"""

import io
import sys

from secondguess.terminal import watch

run = watch.current = watch.Watch()
early, status = io.StringIO(), 0
try:
    from snakemake import cli  # It takes long enough to be interrupted.

    # Snakemake names its profiles, or prints a page of usage. The plugin gives the stream back.
    sys.stderr = early
    cli.main([*sys.argv[1:], "--logger", "secondguess"])
except SystemExit as ending:
    status = ending.code
except KeyboardInterrupt:  # Snakemake handles one itself only while it is scheduling.
    run.is_stopped = True
finally:
    has_started, sys.stderr = sys.stderr is not early, sys.__stderr__

if status and not has_started:
    reason = early.getvalue().rpartition(": error: ")[2].rpartition("line arguments.\n")[2]
    run.error = f"{watch.error_text('', reason)}\n`snakemake --help` lists a run's options."
run.close(has_succeeded=not (status or run.is_stopped))
sys.exit(130 if run.is_stopped else status)
