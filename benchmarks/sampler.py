"""Time the tree sampler beside transformers' `generate`, on the same model, dtype and prompts.

    python benchmarks/sampler.py --questions FILE.jsonl     # a real model, on any hardware
    python benchmarks/sampler.py --random-llama             # Llama-3.1-8B's shape, for a GPU

It needs only torch and transformers. Run nothing else on the machine meanwhile.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

from secondguess.data.builtin import DEMO_FILE
from secondguess.data.files import read_questions
from secondguess.generation.logits import Decoding
from secondguess.generation.prompts import Prompter
from secondguess.generation.sampler import stop_tokens
from secondguess.generation.tree import TreeSampler
from secondguess.models import hardware
from secondguess.models.packing import pack_linear_layers

DECODING = Decoding(
    samples=9,
    temperature=0.5,
    top_k=5,
    top_p=0.99,
    repetition_penalty=1.2,
    max_new_tokens=32,
    seed=0,
)
Prompts = list[list[int]]


def random_llama(device: torch.device, dtype: torch.dtype) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=32,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    torch.manual_seed(0)
    with device:
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def random_prompts(count: int, examples: int) -> Prompts:
    """As long as real ones: an instruction, 22 tokens for each example, and a short question."""
    shared = torch.randint(10, 10_000, (40 + 22 * examples,)).tolist()
    return [shared + torch.randint(10, 10_000, (15 + i % 20,)).tolist() for i in range(count)]


def generate_twice(model: Any, prompts: Prompts, stops: list[int], batch: int) -> None:
    """Once greedily and once for the samples. It keeps no scores or states, which favours it."""
    for start in range(0, len(prompts), batch):
        part = prompts[start : start + batch]
        width = max(map(len, part))
        ids = [[0] * (width - len(p)) + p for p in part]
        mask = [[0] * (width - len(p)) + [1] * len(p) for p in part]
        common = {
            "input_ids": torch.tensor(ids, device=model.device),
            "attention_mask": torch.tensor(mask, device=model.device),
            "max_new_tokens": DECODING.max_new_tokens,
            "eos_token_id": stops,
            "pad_token_id": stops[0],
        }
        model.generate(**common, do_sample=False)
        model.generate(
            **common,
            do_sample=True,
            num_return_sequences=DECODING.samples,
            temperature=DECODING.temperature,
            top_k=DECODING.top_k,
            top_p=DECODING.top_p,
            repetition_penalty=DECODING.repetition_penalty,
        )


def grow(model: Any, prompts: Prompts, stops: list[int], batch: int | None) -> None:
    ids = [str(i) for i in range(len(prompts))]
    for _ in TreeSampler(model, DECODING, stops, batch).grow(prompts, ids):
        pass


def seconds_per_question(
    run: Callable[..., None], model: Any, prompts: Prompts, *rest: Any
) -> float:
    torch.manual_seed(0)
    started = time.perf_counter()
    run(model, prompts, *rest)
    if model.device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / len(prompts)


def peak_memory_gb(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--random-llama", action="store_true")
    parser.add_argument("--questions", type=Path, default=DEMO_FILE)
    parser.add_argument("--count", type=int, default=16, help="how many questions")
    parser.add_argument("--batch", type=int, default=8, help="of the batched `generate`")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument(
        "--memory", action="store_true", help="instead, the tree's peak memory as questions grow"
    )
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    device = hardware.pick_device()
    dtype = hardware.pick_dtype(options.dtype, device)
    total = options.count * (8 if options.memory else 1)

    if options.random_llama:
        model, stops = random_llama(device, dtype), [2]
        prompts = {examples: random_prompts(total, examples) for examples in (4, 0)}
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype)
        model, tokenizer = (
            model.to(device),
            transformers.AutoTokenizer.from_pretrained(options.model),
        )
        questions = read_questions(options.questions)[:total]
        prompters = {examples: Prompter(tokenizer, examples) for examples in (4, 0)}
        prompts = {n: [p.encode(q.text) for q in questions] for n, p in prompters.items()}
        stops = sorted(stop_tokens(model, prompters[0]))
    print(
        f"{'random Llama-3.1-8B' if options.random_llama else options.model}, {dtype}, "
        f"{hardware.describe(device)}, torch {torch.__version__}, "
        f"transformers {transformers.__version__}"
    )

    if options.memory:
        pack_linear_layers(model)
        for count in (options.count, 2 * options.count, 8 * options.count):
            part = prompts[4][:count]
            seconds = seconds_per_question(grow, model, part, stops, options.count)
            print(
                f"{len(part)} questions: peak {peak_memory_gb(device):.2f} GB, {seconds:.3f} s each"
            )
        return

    rows: dict[str, list[float]] = {}
    generate_twice(model, prompts[0][:1], stops, 1)  # warms up
    for name, batch in (("question", 1), (f"batch of {options.batch}", options.batch)):
        rows[f"`generate` twice per {name}"] = [
            seconds_per_question(generate_twice, model, part, stops, batch)
            for part in prompts.values()
        ]
    pack_linear_layers(model)  # as the workflow's loader does
    grow(model, prompts[0][:1], stops, None)
    rows["tree"] = [
        seconds_per_question(grow, model, part, stops, None) for part in prompts.values()
    ]

    print(
        f"| Seconds per question ({options.count}) | four examples | no examples |\n|---|---|---|"
    )
    slowest = next(iter(rows.values()))
    for name, times in rows.items():
        cells = [f"{t:.3g} ({base / t:.1f}x)" for t, base in zip(times, slowest, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
