"""Time the tree sampler beside vLLM, on the same model, dtype, prompt tokens and settings.

    python benchmarks/peers.py triviaqa.jsonl articles.jsonl --vllm .venv/vllm/bin/python

The second file has news articles in the field `article`. Run nothing else on the machine meanwhile.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import count as counting
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers
from sampler import DECODING, Prompts, grow, linear_sizes, product_peak, timed

from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import stop_tokens
from secondguess.data.files import read_questions
from secondguess.models import hardware
from secondguess.models.packing import pack_linear_layers
from secondguess.storage import store
from secondguess.tasks.qa import FREE
from secondguess.tasks.summarisation import SUMMARISATION

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Case:
    name: str
    prompts: Prompts
    limit: int
    stops: list[int]


def cases_of(options: argparse.Namespace, model: Any) -> list[Case]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    questions = [question.text for question in read_questions(options.questions)]
    with options.articles.open(encoding="utf-8") as file:
        articles = [json.loads(line)["article"] for line in file]
    few, none = Prompter(tokenizer, 4), Prompter(tokenizer, 0)
    summary, free = Prompter(tokenizer, 0, SUMMARISATION), Prompter(tokenizer, 0, FREE)
    stops, remaining = sorted(stop_tokens(model, none)), iter(articles)

    def long_prompt(_: int) -> list[int]:
        """Join articles that no other such prompt has, so that neither engine can reuse them."""
        tokens: list[int] = []
        room = options.long_prompt - len(summary.encode(""))
        while len(tokens) < room:
            tokens += tokenizer.encode(f"{next(remaining)}\n\n", add_special_tokens=False)
        return summary.encode(tokenizer.decode(tokens[:room]))

    essays = (f"Answer at length, with the background: {question}" for question in questions)
    kinds = [
        ("Four examples", map(few.encode, questions), 32, stops),
        ("No examples", map(none.encode, questions), 32, stops),
        ("Summaries", map(summary.encode, articles), 64, stops),
        ("Long prompts", map(long_prompt, counting()), 32, stops),
        # Without a stop token, every answer of both engines is as long as the limit.
        ("Long answers", map(free.encode, essays), options.long_answer, []),
    ]
    cases = []
    for (name, prompts, limit, ends), count in zip(kinds, options.counts, strict=True):
        own = [prompt for _, prompt in zip(range(count), prompts, strict=False)]
        if len(own) < count:
            raise SystemExit(f"The files are too short for {count} questions of '{name}'.")
        cases += [Case(name, own, limit, ends)] if own else []
    return cases


def time_vllm(options: argparse.Namespace, dtype: str, cases: list[Case]) -> dict[str, Any]:
    task = {"model": options.model, "dtype": dtype, "eager": options.eager}
    task |= {"decoding": asdict(DECODING), "cases": [*map(asdict, cases)]}
    cores = sorted(os.sched_getaffinity(0))[: torch.get_num_threads()]
    env = {k: v for k, v in os.environ.items() if k not in {"PYTHONPATH", "OMP_NUM_THREADS"}}
    env |= {"HF_HUB_OFFLINE": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1"}
    env |= {"VLLM_CPU_KVCACHE_SPACE": str(options.cache_gb), "VLLM_CPU_NUM_OF_RESERVED_CPU": "0"}
    env |= {"VLLM_CPU_OMP_THREADS_BIND": ",".join(map(str, cores))}
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "task.json"), Path(folder, "found.json")
        given.write_text(json.dumps(task))
        # Its processes talk through sockets, so it gets a network with nothing else on it.
        alone = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        command = [*alone, options.vllm.absolute(), HERE / "vllm_peer.py", given, found]
        subprocess.run(command, env=env, check=True)
        result: dict[str, Any] = json.loads(found.read_bytes())
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", type=Path)
    parser.add_argument("articles", type=Path)
    parser.add_argument("--vllm", type=Path, required=True, help="the Python of its environment")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument(
        "--counts", type=int, nargs=5, default=[128, 64, 8, 4, 4], help="questions for each case"
    )
    parser.add_argument("--long-prompt", type=int, default=2000, help="tokens")
    parser.add_argument("--long-answer", type=int, default=300, help="tokens")
    parser.add_argument("--cache-gb", type=int, default=6, help="for vLLM's keys and values")
    parser.add_argument("--eager", action="store_true", help="spare vLLM's compilation")
    parser.add_argument("--out", type=Path, default=HERE / "peers.csv")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    dtype = hardware.pick_dtype(options.dtype, device := torch.device("cpu"))
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype)
    model.linear_sizes, cases = linear_sizes(model), cases_of(options, model)
    dtype_name = str(dtype).removeprefix("torch.")
    theirs = time_vllm(options, dtype_name, cases)

    peak, rows = product_peak(device, dtype), []
    pack_linear_layers(model)  # as the workflow's loader does
    grow(model, [[5, 6, 7]], [], decoding=replace(DECODING, max_new_tokens=2))  # warms up
    for case, peer in zip(cases, theirs["cases"], strict=True):
        decoding = replace(DECODING, max_new_tokens=case.limit)
        seconds, grown = timed(partial(grow, model, case.prompts, case.stops, decoding=decoding))
        count = len(case.prompts)
        totals = {"prompt_tokens": sum(map(len, case.prompts))}
        totals |= {"tokens": grown.tokens, "peer_tokens": peer["tokens"]}
        totals |= {"seconds": seconds, "peer_seconds": peer["seconds"]}
        totals |= {"seconds_at_peak": grown.operations / peak}
        same = sum(a == b for a, b in zip(grown.greedy, peer["greedy"], strict=True))
        rows.append(
            {"case": case.name, "questions": count, "limit": case.limit}
            | {name: round(total / count, 4) for name, total in totals.items()}
            | {"same_greedy": same, "peer": theirs["engine"], "model": options.model}
            | {"hardware": f"{hardware.describe(device)}, {dtype_name}"}
        )
        print(rows[-1], flush=True)
    store.write_frame(options.out, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
