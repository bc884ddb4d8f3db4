"""Time the helpers of `se`, `sar` and `ccp` beside plain transformers, and compare their results.

    python benchmarks/helpers.py triviaqa.jsonl

The answers are sampled first. Loading is not timed. Run nothing else on the machine meanwhile.
"""

import argparse
import runpy
import subprocess
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers as tf
from sampler import DECODING

from secondguess.backends.transformers.sampler import generate
from secondguess.config.helpers import Helpers
from secondguess.data.files import read_questions
from secondguess.models import hardware
from secondguess.models.packing import pack_linear_layers
from secondguess.models.pairs import CrossEncoder, nli_scorer, similarity_scorer
from secondguess.records import Floats, Generation, Pair
from secondguess.signals import comparisons
from secondguess.storage import store

HERE = Path(__file__).resolve().parent


class PlainEncoder:
    """It gets the same distinct pairs, sorted by length, and reads them in batches of 32."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer, self.known = model, tokenizer, {}

    @torch.inference_mode()
    def logits(self, pairs: Sequence[Pair]) -> Floats:
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self.known]
        new.sort(key=lambda pair: len(self.tokenizer(*pair)["input_ids"]))
        for start in range(0, len(new), 32):
            batch = new[start : start + 32]
            texts = map(list, zip(*batch, strict=True))
            inputs = self.tokenizer(*texts, padding=True, return_tensors="pt").to(self.model.device)
            self.known.update(zip(batch, self.model(**inputs).logits.tolist(), strict=True))
        rows = [self.known[pair] for pair in pairs]
        return np.array(rows).reshape(len(pairs), self.model.config.num_labels)


def encoder_at(commit: str) -> Any:
    """Return the class `CrossEncoder` as an earlier commit had it."""
    command = ["git", "-C", str(HERE), "show", f"{commit}:src/secondguess/models/pairs.py"]
    with tempfile.NamedTemporaryFile(suffix=".py") as file:
        subprocess.run(command, stdout=file, check=True)
        return runpy.run_path(file.name)["CrossEncoder"]


def run(role: str, encoder: Any, answers: list[Generation], decode: Any) -> dict[Pair, Floats]:
    """Compute a helper's signals, and return what it gave for each pair of different texts."""
    scorer, found = (nli_scorer if role == "nli" else similarity_scorer)(encoder), {}

    def noting(pairs: Sequence[Pair]) -> Floats:
        scores = scorer(pairs)
        found.update(zip(pairs, scores, strict=True))
        return scores

    (comparisons.clusters if role == "nli" else comparisons.similarity)(answers, noting)
    (comparisons.alternatives if role == "nli" else comparisons.relevance)(answers, noting, decode)
    return {pair: scores for pair, scores in found.items() if pair[0] != pair[1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("--count", type=int, default=100, help="questions")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--baseline", metavar="COMMIT", help="also time its models/pairs.py")
    parser.add_argument("--out", type=Path, default=HERE / "helpers.csv")
    options = parser.parse_args()
    tf.logging.set_verbosity_error()
    device = hardware.pick_device()
    dtype = hardware.pick_dtype(options.dtype, device)
    machine = f"{hardware.describe(device)}, {str(dtype).removeprefix('torch.')}"

    def load(auto_class: Any, name: str, is_packed: bool = True) -> tuple[Any, Any]:
        model = auto_class.from_pretrained(name, dtype=dtype).to(device)
        if is_packed:  # as the workflow's loader does
            pack_linear_layers(model)
        return model, tf.AutoTokenizer.from_pretrained(name)

    model, tokenizer = load(tf.AutoModelForCausalLM, options.model)
    questions = read_questions(options.questions)[: options.count]
    answers = [found for _, found in generate(model, tokenizer, questions, DECODING, examples=4)]
    decode = partial(tokenizer.decode, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    engines: dict[str, Any] = {"transformers": PlainEncoder}
    if options.baseline:
        engines[f"commit {options.baseline}"] = encoder_at(options.baseline)
    engines["secondguess"] = CrossEncoder

    rows = []
    for role in ("nli", "similarity"):
        name, results = getattr(Helpers(), role), {}
        for engine, kind in engines.items():
            loaded = load(tf.AutoModelForSequenceClassification, name, kind is not PlainEncoder)
            encoder = kind(*loaded)
            encoder.logits([("This pair", "warms it up.")])
            started = time.perf_counter()
            found = run(role, encoder, answers, decode)
            results[engine] = time.perf_counter() - started, found
        ours = results["secondguess"][1]
        for engine, (seconds, found) in results.items():
            left, right = np.array([(found[p], ours[p]) for p in found if p in ours]).swapaxes(0, 1)
            same = (left.argmax(1) == right.argmax(1)).mean() if role == "nli" else np.nan
            rows.append(
                {"helper": role, "engine": engine, "questions": len(answers), "pairs": len(found)}
                | {"seconds": round(seconds, 2), "same_labels": same}
                | {"largest_difference": np.abs(left - right).max(), "hardware": machine}
            )
            print(*rows[-1].values(), sep="\t", flush=True)
    store.write_frame(options.out, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
