"""Compare studies of an adapter and of 4-bit weights with plain passes of PEFT and transformers.

It trains a LoRA for a few steps, quantises its base with bitsandbytes, and runs the workflow on
each and on both. It writes benchmarks/checkpoints.csv, and needs the extras `adapters` and
`bitsandbytes`.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import peft
import torch
import transformers as tf

from secondguess.data.builtin import DEMO_FILE
from secondguess.data.files import read_questions
from secondguess.pipeline.planner import plan_study
from secondguess.records import Generation
from secondguess.storage.shards import read_generations

HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS, SAMPLES, STEPS = 20, 2, 12
ENTRIES = [
    {"name": "LoRA", "path": MODEL, "adapter": "lora", "dtype": "float32"},
    {"name": "NF4", "path": "nf4", "dtype": "float32"},
    {"name": "NF4 with LoRA", "path": "nf4", "adapter": "lora", "dtype": "float32"},
]


def load(source: str, adapter: str | None = None, **options: Any) -> Any:
    load_base = tf.AutoModelForCausalLM.from_pretrained
    model = load_base(source, dtype=torch.float32, device_map="cpu", **options)
    return (peft.PeftModel.from_pretrained(model, adapter) if adapter else model).eval()


def save_checkpoints() -> None:
    """The adapter learns from the demo's last questions, and the study asks its first."""
    torch.manual_seed(0)
    tokenizer = tf.AutoTokenizer.from_pretrained(MODEL)
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear")
    model = peft.get_peft_model(load(MODEL), config).train()
    optimiser = torch.optim.AdamW([w for w in model.parameters() if w.requires_grad], 1e-3)
    for question in read_questions(DEMO_FILE)[-STEPS:]:
        turns = {"user": question.text, "assistant": question.references[0]}
        messages = [{"role": role, "content": text} for role, text in turns.items()]
        tokens = tokenizer.apply_chat_template(messages, return_tensors="pt")["input_ids"]
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained("lora")
    nf4 = tf.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    load(MODEL, quantization_config=nf4).save_pretrained("nf4")
    tokenizer.save_pretrained("nf4")


@torch.no_grad()
def errors(model: Any, generations: list[Generation]) -> np.ndarray:
    """Return how far each greedy token's stored log-probability is from one whole pass's."""
    found = []
    for generation in generations:
        answer = generation.greedy
        tokens = torch.tensor([[*generation.prompt, *answer.reasoning, *answer.tokens]])
        logits = model(tokens, logits_to_keep=len(answer.tokens) + 1).logits[0, :-1]
        plain = logits.log_softmax(1).numpy()[np.arange(len(logits)), answer.tokens]
        found.append(np.abs(plain - answer.logprobs))
    return np.concatenate(found)


def main() -> None:
    study = {
        "name": "checkpoints",
        "models": [entry | {"device": "cpu"} for entry in ENTRIES],
        "datasets": [{"name": "demo", "limit": QUESTIONS}],
        "prompt": {"examples": 0},
        "sampling": {"samples": SAMPLES, "max_new_tokens": 8},
        "detectors": ["msp", "ppl-aic"],
        "labels": ["contains"],
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        save_checkpoints()
        Path("study.json").write_text(json.dumps(study))
        subprocess.run([sys.executable, "-m", "secondguess", "run", "study.json"], check=True)
        runs, base = {run.model: run for run in plan_study(study).answer_runs}, load(MODEL)
        for entry in ENTRIES:
            generations = [*read_generations(runs[entry["name"]].shards, SAMPLES)]
            own = errors(load(entry["path"], entry.get("adapter")), generations)
            rows.append(
                {"checkpoint": entry["name"], "tokens": len(own), "mean": own.mean()}
                | {"largest": own.max(), "mean_from_base": errors(base, generations).mean()}
            )
    pd.DataFrame(rows).to_csv(HERE / "checkpoints.csv", index=False, float_format="%.2g")


if __name__ == "__main__":
    main()
