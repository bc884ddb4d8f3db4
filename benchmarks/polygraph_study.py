"""lm-polygraph's half of study.py. It runs in lm-polygraph's environment, without secondguess.

Its calculators and estimators take one question at a time, as in its default configuration.
"""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers as tf
from lm_polygraph import estimators as e
from lm_polygraph import stat_calculators as c
from lm_polygraph.utils.generation_parameters import GenerationParameters
from lm_polygraph.utils.model import WhiteboxModel

TASK = json.loads(Path(sys.argv[1]).read_bytes())
PROMPTS, SAMPLING = dict(TASK["questions"]), TASK["sampling"]


class Prompted(WhiteboxModel):
    def tokenize(self, texts: list[str]) -> dict[str, torch.Tensor]:
        ids = torch.tensor([PROMPTS[text] for text in texts])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def load() -> tuple[Prompted, Any]:
    dtype = getattr(torch, TASK["dtype"])
    names = "temperature", "top_k", "top_p", "repetition_penalty"
    model = Prompted(
        tf.AutoModelForCausalLM.from_pretrained(TASK["model"], dtype=dtype),
        tf.AutoTokenizer.from_pretrained(TASK["model"]),
        generation_parameters=GenerationParameters(**{name: SAMPLING[name] for name in names}),
    )
    nli = tf.AutoModelForSequenceClassification.from_pretrained(TASK["nli"], dtype=dtype)
    nli.config.label2id = {name.upper(): column for name, column in nli.config.label2id.items()}
    # NumPy has no bfloat16.
    nli.classifier.register_forward_hook(lambda module, inputs, logits: logits.float())
    tokenizer = tf.AutoTokenizer.from_pretrained(TASK["nli"])
    return model, SimpleNamespace(
        deberta=nli, deberta_tokenizer=tokenizer, batch_size=32, device="cpu"
    )


def main() -> None:
    model, nli = load()
    calculators = [
        c.GreedyProbsCalculator(output_attentions=False),
        c.SamplingGenerationCalculator(SAMPLING["samples"]),
        c.SemanticMatrixCalculator(nli),
        c.SemanticClassesCalculator(),
        c.GreedyAlternativesNLICalculator(nli),
    ]
    estimators = [
        *(e.MaximumSequenceProbability(), e.Perplexity(), e.MonteCarloNormalizedSequenceEntropy()),
        *(e.EigenScore(), e.SemanticEntropy(), e.ClaimConditionedProbability()),
    ]
    started = time.perf_counter()
    for question, _ in TASK["questions"]:
        stats: dict[str, Any] = {"model": model, "input_texts": [question]}
        with torch.no_grad():
            for calculator in calculators:
                stats |= calculator(stats, [question], model, SAMPLING["max_new_tokens"])
        print(stats["greedy_texts"], [round(float(one(stats)[0]), 2) for one in estimators])
    Path(sys.argv[2]).write_text(json.dumps(time.perf_counter() - started))


if __name__ == "__main__":
    main()
