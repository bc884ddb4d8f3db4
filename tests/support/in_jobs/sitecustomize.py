"""With this folder on PYTHONPATH, model jobs find a pretend GPU for each card that they get.

PRETEND_FREE_GIGABYTES sets the free space that every process finds on a disk.
"""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

_SCRIPTS = ("sample_answers.py", "compute_signal.py", "inspect_answers.py", "check_node.py")
_held = ExitStack()

if sys.orig_argv[-1].endswith(_SCRIPTS) and (listed := os.environ.get("CUDA_VISIBLE_DEVICES")):
    sys.path.append(str(Path(__file__).parents[1]))
    from pretend_gpus import pretend_gpus

    gigabytes = float(os.environ.get("PRETEND_GIGABYTES", 80))
    _held.enter_context(pretend_gpus(len(listed.split(",")), gigabytes))

if free := os.environ.get("PRETEND_FREE_GIGABYTES"):
    _usage = shutil.disk_usage
    shutil.disk_usage = lambda path: _usage(path)._replace(free=int(free) * 10**9)
