"""Say what a study will cost, and run nothing."""

import os
from argparse import Namespace
from pathlib import Path

from secondguess.pipeline.estimate import described, estimate
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.requests import requests_text
from secondguess.pipeline.studyfile import read_study
from secondguess.runtime.gpus import visible_gpus


def main(options: Namespace) -> None:
    plan = plan_study(read_study(options.file))
    has_gpu = options.gpu or bool(visible_gpus())
    found = estimate(plan, lambda shard: not Path(shard).exists(), has_gpu)
    print(described(found, os.cpu_count() or 1))
    if requests := requests_text(plan, lambda shard: not Path(shard).exists()):
        print(requests)
