"""Run the sampler on every architecture that transformers generates with, with tiny random weights.

    python benchmarks/sweep.py [NAME ...]

Without names it writes benchmarks/sweep.csv. An architecture counts only if it can be built
this small and `generate` runs it. It is exact if every stored log-probability is within 0.001 of a
plain forward pass over the tokens before it, or, where tokens see later ones, of `generate`.
"""

import csv
import signal
import sys
import warnings
from pathlib import Path

import transformers

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from architectures import VARIANTS, build, largest_error, runs_generate, trees_of

from secondguess.errors import UserError, first_line
from secondguess.models.architectures import attention_lack
from secondguess.models.packing import pack_linear_layers

auto = transformers.models.auto.modeling_auto
KINDS = {
    **dict.fromkeys([*auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *VARIANTS, "mistral3"], "causal"),
    **dict.fromkeys(auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, "sequence to sequence"),
}
SECONDS = 60


def too_slow(*_: object) -> None:
    raise TimeoutError


def outcome(name: str) -> dict[str, object]:
    try:
        model = build(name)
        runs_generate(model)
    except Exception as error:
        return {"outcome": "untried", "note": first_line(error)[:80]}
    found: dict[str, object] = {"attention": not attention_lack(model.config.to_dict())}
    try:
        packed = build(name)
        pack_linear_layers(packed)
        trees = trees_of(packed)
        error = largest_error(model, trees)
    except UserError as refusal:
        return found | {"outcome": "refused", "note": first_line(refusal)[:120]}
    except Exception as crash:
        return found | {"outcome": "crash", "note": first_line(crash)[:120]}
    decoders = " ".join(sorted({tree.decoder for tree in trees}, reverse=True))
    verdict = "exact" if error < 1e-3 else "wrong"
    return found | {"outcome": verdict, "decoders": decoders, "error": f"{error:.0e}"}


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    signal.signal(signal.SIGALRM, too_slow)
    rows = []
    for name in sys.argv[1:] or sorted(KINDS):
        signal.alarm(SECONDS)
        rows.append({"architecture": name, "kind": KINDS.get(name, "causal")} | outcome(name))
        print(*rows[-1].values(), flush=True)
    signal.alarm(0)
    if not sys.argv[1:]:
        columns = ["architecture", "kind", "outcome", "decoders", "attention", "error"]
        with Path(__file__).with_suffix(".csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, extrasaction="ignore", lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
