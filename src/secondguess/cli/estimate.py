"""Say what a study will cost, and run nothing."""

import os
from argparse import Namespace
from pathlib import Path

from secondguess.gpus import visible_cards
from secondguess.planning.estimate import described, estimate
from secondguess.planning.plan import Plan
from secondguess.planning.studyfile import read_study


def main(options: Namespace) -> None:
    plan = Plan(read_study(options.file))
    has_gpu = options.gpu or bool(visible_cards())
    found = estimate(plan, lambda shard: not Path(shard).exists(), has_gpu)
    print(described(found, os.cpu_count() or 1))
