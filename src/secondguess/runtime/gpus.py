"""Find this machine's GPUs and share them between jobs, without importing torch."""

import fcntl
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path

HELD_GPUS = "SECONDGUESS_HELD_GPUS"  # in a job's environment: how many the scheduler gave it

log = logging.getLogger(__name__)


def query_gpus(*fields: str) -> list[list[str]]:
    """Return what the NVIDIA driver says of each card. Without a working driver there is none."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    found = subprocess.run(query, capture_output=True, text=True, check=False)
    lines = [] if found.returncode else found.stdout.strip().splitlines()
    return [[value.strip() for value in line.rsplit(",", len(fields) - 1)] for line in lines]


def visible_gpus() -> list[str]:
    """Return this machine's GPUs as CUDA_VISIBLE_DEVICES names them."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [uuid for [uuid] in query_gpus("uuid")]
    cards = listed.replace(",", " ").split()
    return list(takewhile(lambda card: not card.startswith("-"), cards))  # as CUDA reads it


@contextmanager
def claim_gpus(cards: list[str], count: int) -> Iterator[list[str]]:
    """Wait for `count` cards that no other job of this user holds. Locks end with the process."""
    folder = Path(tempfile.gettempdir()) / f"secondguess-cards-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    while True:
        with ExitStack() as locks:
            mine = []
            for card in cards:
                lock = locks.enter_context((folder / card.replace("/", "-")).open("w"))
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                mine.append(card)
                if len(mine) == min(count, len(cards)):
                    yield mine
                    return
        log.warning("Waiting for a GPU that another run holds.")
        time.sleep(10)
