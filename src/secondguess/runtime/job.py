"""What every workflow script does around its work: log, threads, GPUs and readable errors."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.runtime.gpus import HELD_GPUS, claim_gpus, visible_gpus
from secondguess.runtime.logs import CRASH_MARK, ERROR_MARK, log, start_logging


@contextmanager
def job(snakemake: Any, *, online: bool = False) -> Iterator[None]:
    """Enter this before importing torch or a Hub library: they read the environment once."""
    start_logging(snakemake.log[0])
    # Importing torch and transformers makes a million lasting objects, which the collector would
    # scan again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

    # On a cluster, `--cores all` caps `threads` at the login node's core count.
    remote = snakemake.resources.get("cpus_per_task") and os.environ.get("SLURM_CPUS_PER_TASK")
    for library in ("OMP", "MKL", "OPENBLAS", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = remote or str(snakemake.threads)
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    # torch hands some products to Triton, which needs a C compiler that nodes often lack.
    os.environ["TORCH_DISABLE_NATIVE_JIT"] = "1"
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # for operators that MPS lacks
    if not online:
        os.environ["HF_HUB_OFFLINE"] = "1"

    with ExitStack() as held:
        count = snakemake.resources.get("held_gpus") or 0
        os.environ[HELD_GPUS] = str(count)
        # The cards that SLURM hands out are the job's own, and their numbers repeat between jobs.
        if count and not remote and (cards := visible_gpus()):
            mine = held.enter_context(claim_gpus(cards, count))
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(mine)
            log.info("Running on GPU %s.", ",".join(mine))
        # The signature says that the outputs are current, so it must not outlive an interruption.
        file, signature = snakemake.params.get("signature") or ("", "")
        from secondguess.storage import store  # It imports NumPy, which reads the thread counts.

        try:
            if file:
                Path(file).unlink(missing_ok=True)
            yield
            if file:
                store.write_text(file, signature)
        except UserError as error:
            log.error("%s%s\n", ERROR_MARK, error)
            sys.exit(1)
        except Exception:
            log.exception(CRASH_MARK)
            sys.exit(1)
