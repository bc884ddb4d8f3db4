"""What every workflow script does around its work: log, threads, cards and readable errors."""

import atexit
import fcntl
import gc
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

from secondguess.errors import UserError

log = logging.getLogger("secondguess")


def visible_cards() -> list[str]:
    """This machine's GPUs as CUDA_VISIBLE_DEVICES names them, found without importing torch."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        found = subprocess.run(query, capture_output=True, text=True, check=False)
        listed = "" if found.returncode else found.stdout
    cards = (listed or "").replace(",", " ").split()
    return list(takewhile(lambda card: not card.startswith("-"), cards))  # as CUDA reads it


@contextmanager
def claim_cards(cards: list[str], count: int) -> Iterator[list[str]]:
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
        log.info("Waiting for a GPU that another run holds.")
        time.sleep(10)


def _start_logging(path: str) -> None:
    record = logging.FileHandler(path, mode="w", encoding="utf-8")
    log.addHandler(record)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addHandler(record)


@contextmanager
def job(snakemake: Any, *, online: bool = False) -> Iterator[None]:
    """Enter this before importing torch or a Hub library: they read the environment once."""
    _start_logging(snakemake.log[0])
    # Importing torch and transformers makes a million lasting objects, which the collector would
    # scan again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    # On a cluster, `--cores all` caps `threads` at the login node's core count.
    remote = snakemake.resources.get("cpus_per_task") and os.environ.get("SLURM_CPUS_PER_TASK")
    for library in ("OMP", "MKL", "OPENBLAS", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = remote or str(snakemake.threads)
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    if not online:
        os.environ["HF_HUB_OFFLINE"] = "1"

    with ExitStack() as held:
        count = snakemake.resources.get("gpu")
        # The cards that SLURM hands out are the job's own, and their numbers repeat between jobs.
        if count and not remote and (cards := visible_cards()):
            mine = held.enter_context(claim_cards(cards, count))
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
            log.info("Running on GPU %s.", ",".join(mine))
        try:
            yield
        except UserError as error:
            log.error("\nError: %s\n", error)
            sys.exit(1)
        except Exception:
            log.exception("The job failed unexpectedly. Finished work is kept.")
            sys.exit(1)
