"""Time the tree sampler beside transformers' `generate`, on the same model, dtype and prompts.

    python benchmarks/sampler.py --questions FILE.jsonl     # a real model, on any hardware
    python benchmarks/sampler.py --random-llama             # Llama-3.1-8B's shape, for a GPU

The second needs only torch and transformers. Run nothing else on the machine meanwhile.
"""

import argparse
import csv
import os
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import stop_tokens
from secondguess.backends.transformers.tree import TreeSampler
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


class Grown(NamedTuple):
    operations: float  # of the linear layers, once for each distinct prefix
    tokens: int  # of all answers
    greedy: list[list[int]]


def linear_sizes(model: Any) -> tuple[int, int]:
    """Count the weights of the body's linear layers and of the head, before they are packed."""
    head = model.get_output_embeddings().weight.numel()
    linear = sum(m.weight.numel() for m in model.modules() if isinstance(m, torch.nn.Linear))
    return linear - head, head


def grow(
    model: Any,
    prompts: Prompts,
    stops: list[int],
    batch: int | None = None,
    pooled: bool = True,
    decoding: Decoding = DECODING,
) -> Grown:
    ids, nodes, tokens, greedy = [str(i) for i in range(len(prompts))], 0, 0, {}
    sampler = TreeSampler(model, decoding, stops, batch)
    if not pooled:
        sampler.pooled_up_to = 0
    for tree in sampler.grow(prompts, ids):
        nodes += len(
            {(*leaf.tokens[: n + 1],) for leaf in tree.leaves for n in range(len(leaf.tokens))}
        )
        tokens += sum(len(leaf.tokens) * len(leaf.members) for leaf in tree.leaves)
        greedy[tree.index] = tree.leaves[0].tokens
    shared = len(os.path.commonprefix(prompts))
    read = shared + sum(len(prompt) - shared for prompt in prompts)
    body, head = model.linear_sizes
    operations = 2 * ((read + nodes) * body + (len(prompts) + nodes) * head)
    return Grown(operations, tokens, [greedy[index] for index in range(len(prompts))])


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    torch.manual_seed(0)
    started = time.perf_counter()
    result = run()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started, result


def product_peak(device: torch.device, dtype: torch.dtype) -> float:
    """The fastest of several large products, plain or packed, in operations per second."""
    size = 8192 if device.type == "cuda" else 2048
    layer = torch.nn.Sequential(torch.nn.Linear(size, size, False, device, dtype))
    inputs, times = torch.randn(size, size, device=device, dtype=dtype), []
    with torch.inference_mode():
        times += [timed(lambda: layer(inputs))[0] for _ in range(6)]
        pack_linear_layers(layer)
        times += [timed(lambda: layer(inputs))[0] for _ in range(6)]
    return 2 * size**3 / min(times)


def peak_memory_gb(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def load(options: argparse.Namespace) -> tuple[Any, dict[int, Prompts], list[int]]:
    """The model, its prompts by the number of examples, and its stop tokens."""
    device = hardware.pick_device()
    dtype = hardware.pick_dtype(options.dtype, device)
    if options.random_llama:
        prompts = {examples: random_prompts(options.count, examples) for examples in (4, 0)}
        return random_llama(device, dtype), prompts, [2]
    from secondguess.data.builtin import DEMO_FILE
    from secondguess.data.files import read_questions

    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=dtype)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    questions = read_questions(options.questions or DEMO_FILE)[: options.count]
    prompters = {examples: Prompter(tokenizer, examples) for examples in (4, 0)}
    prompts = {n: [p.encode(q.text) for q in questions] for n, p in prompters.items()}
    return model.to(device), prompts, sorted(stop_tokens(model, prompters[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--random-llama", action="store_true")
    parser.add_argument("--questions", type=Path, help="by default, the demo's")
    parser.add_argument("--count", type=int, default=200, help="questions for the tree")
    parser.add_argument("--few", type=int, default=16, help="the first of them, for the others")
    parser.add_argument("--batch", type=int, help="also time `generate` on batches of this size")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument(
        "--llama", nargs=2, metavar=("SERVER", "GGUF"), help="also time llama-server"
    )
    parser.add_argument("--general", action="store_true", help="also time the general path")
    parser.add_argument("--examples", type=int, choices=[4, 0], help="time only this prompt")
    parser.add_argument("--out", type=Path, help="a CSV file")
    parser.add_argument("--memory", action="store_true", help="instead, the tree's peak memory")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    model, prompts, stops = load(options)
    model.linear_sizes = linear_sizes(model)
    machine = f"{hardware.describe(model.device)}, {str(model.dtype).removeprefix('torch.')}"
    print(f"{machine}, torch {torch.__version__}, transformers {transformers.__version__}")

    if options.memory:
        pack_linear_layers(model)
        for count in (options.count // 8, options.count // 4, options.count):
            grow(model, prompts[4][:count], stops, options.count // 8)
            print(f"{count} questions: peak {peak_memory_gb(model.device):.2f} GB")
        return

    rows: list[dict[str, object]] = []

    def measure(engine: str, count: int, run: Callable[[Prompts], Any]) -> None:
        for examples, part in prompts.items():
            if options.examples not in (None, examples):
                continue
            seconds, grown = timed(partial(run, part[:count]))
            rows.append(
                {"engine": engine, "examples": examples, "questions": len(part[:count])}
                | {"seconds": round(seconds / len(part[:count]), 4)}
                | {
                    "gflops": grown and round(grown.operations / seconds / 1e9, 1),
                    "peak": round(peak / 1e9, 1),
                }
                | {"hardware": machine}
            )
            print(*rows[-1].values(), sep="\t", flush=True)

    peak = product_peak(model.device, model.dtype)
    model(torch.tensor([prompts[0][0]], device=model.device))  # warms up
    for batch in filter(None, [1, options.batch]):
        name = "generate" if batch == 1 else f"generate, {batch} at once"
        measure(
            name, max(options.few, batch), partial(generate_twice, model, stops=stops, batch=batch)
        )
    if options.llama:
        from llama_server import serving

        with serving(*options.llama, DECODING) as answer:
            measure("llama-server", options.few, answer)
    pack_linear_layers(model)  # as the workflow's loader does
    grow(model, [prompts[0][0][-2:]], [*range(model.config.vocab_size)])
    if options.general:
        measure("general path", options.few, partial(grow, model, stops=stops, pooled=False))
    for count in dict.fromkeys([options.few, options.count]):
        measure("tree", count, partial(grow, model, stops=stops))
    if options.out:
        with options.out.open("w", newline="") as file:
            table = csv.DictWriter(file, [*rows[0]], lineterminator="\n")
            table.writeheader()
            table.writerows(rows)


if __name__ == "__main__":
    main()
