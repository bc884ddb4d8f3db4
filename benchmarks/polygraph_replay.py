"""lm-polygraph's half of polygraph.py. It runs in lm-polygraph's environment, without secondguess.

Its own calculators run the model, which is made to pick the given tokens, and its own estimators
score them twice: as shipped, and matched to two of our conventions. Those are that the stop token
is no part of an answer, and that helper models read the bare question before each answer.
"""

import json
import pickle
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import spacy.cli
import torch
import transformers as tf
from lm_polygraph import estimators as e
from lm_polygraph import stat_calculators as c
from lm_polygraph.utils.model import WhiteboxModel

Stats = dict[str, Any]
TASK = json.loads(Path(sys.argv[1]).read_bytes())
HELPERS = TASK["helpers"]


class Replaying(WhiteboxModel):
    """While answers are queued, every prompt is `prompt` and `generate` gives the next of them."""

    prompt: list[int] = []
    queue: list[list[int]] = []

    def tokenize(self, texts: list[Any]) -> dict[str, torch.Tensor]:
        if texts != ["the prompt"]:
            return super().tokenize(texts)
        ids = torch.tensor([self.prompt])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    def generate(self, **options: Any) -> Any:
        if not self.queue:
            return super().generate(**options)
        tokens = self.queue.pop(0)

        def force(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(scores, -torch.inf)
            forced[:, tokens[ids.shape[1] - len(self.prompt)]] = 0
            return forced

        # Its two-token minimum would rule out our one-token answers.
        limits = {"min_new_tokens": None, "max_new_tokens": len(tokens)}
        return super().generate(**options | limits, logits_processor=force)


def load() -> tuple[Replaying, Any]:
    model = tf.AutoModelForCausalLM.from_pretrained(
        TASK["model"], dtype=torch.float32, attn_implementation="eager"
    )
    tokenizer = tf.AutoTokenizer.from_pretrained(TASK["model"])
    nli = tf.AutoModelForSequenceClassification.from_pretrained(HELPERS["nli"], dtype=torch.float32)
    nli.config.label2id = {name.upper(): column for name, column in nli.config.label2id.items()}
    nli_tokenizer = tf.AutoTokenizer.from_pretrained(HELPERS["nli"])
    helper = SimpleNamespace(
        deberta=nli, deberta_tokenizer=nli_tokenizer, batch_size=32, device="cpu"
    )
    return Replaying(model, tokenizer, instruct=True), helper


MODEL, NLI = load()
SIMILARITY = c.CrossEncoderSimilarityMatrixCalculator(32, HELPERS["similarity"])
AGREEMENT = c.GreedyCrossEncoderSimilarityMatrixCalculator(32, HELPERS["similarity"])


def run(stats: Stats, *calculators: Any) -> Stats:
    for calculator in calculators:
        stats = stats | calculator(stats, ["the prompt"], MODEL)
    return stats


def replay(item: dict[str, Any], *, samples: bool = True) -> Stats:
    MODEL.prompt, MODEL.queue = item["prompt"], [item["greedy"], *item["samples"] * samples]
    stats = run({"model": MODEL}, c.GreedyProbsCalculator(output_hidden_states=True))
    if not samples:
        return stats
    stats |= {"input_texts": [item["question"]], "no_fewshot_input_texts": [f"{item['question']} "]}
    return run(
        stats,
        c.SamplingGenerationCalculator(len(item["samples"])),
        c.EntropyCalculator(),
        c.GreedyAlternativesNLICalculator(NLI),
        c.ConcatGreedySemanticMatrixCalculator(NLI),
        c.PromptCalculator(),
        AGREEMENT,
    )


def matched(stats: Stats) -> Stats:
    steps = sum(token != MODEL.tokenizer.eos_token_id for token in stats["greedy_tokens"][0])
    by_step = "tokens log_probs log_likelihoods tokens_alternatives tokens_alternatives_nli".split()  # noqa: SIM905
    cut = {
        name: [stats[name][0][:steps]] for name in ["entropy", *(f"greedy_{n}" for n in by_step)]
    }
    return (
        stats
        | cut
        | {"attention_all": [stats["attention_all"][0][:, :steps, :steps]]}
        | {"sample_log_probs": [[sum(ll) for ll in stats["sample_log_likelihoods"][0]]]}
    )


def compared(stats: Stats, before: str) -> Stats:
    asked = stats | {"sample_texts": [[before + text for text in stats["sample_texts"][0]]]}
    helpers = c.SemanticMatrixCalculator(NLI), c.SemanticClassesCalculator(), SIMILARITY
    return run(asked, *helpers, c.AttentionForwardPassCalculator()) | {
        "sample_texts": stats["sample_texts"]
    }


def estimators() -> dict[str, Any]:
    Path("idf.pickle").write_bytes(pickle.dumps(np.array(TASK["idf"])))  # the format that it reads
    spacy.cli.download = lambda name: None  # it takes a folder for a missing package
    ask = "What is the probability that your answer is correct? Give only a number between 0 and 1."
    return {
        "msp": e.MaximumSequenceProbability(),
        "ppl": e.Perplexity(),
        "lne": e.MonteCarloNormalizedSequenceEntropy(),
        "mcse": e.MonteCarloSequenceEntropy(),
        "mte": e.MeanTokenEntropy(),
        "renyi": e.RenyiNeg(),
        "fisher-rao": e.FisherRao(),
        "self-certainty": e.SelfCertainty(),
        "boosted-prob": e.BoostedProbSequence(),
        "se": e.SemanticEntropy(),
        "se-distinct": e.SemanticEntropy(use_unique_responses=True),
        "se-discrete": e.SemanticEntropy(class_probability_estimation="frequency"),
        "label-prob": e.LabelProb(),
        "token-sar": e.TokenSAR(),
        "sentence-sar": e.SentenceSAR(),
        "sar": e.SAR(),
        "ccp": e.ClaimConditionedProbability(),
        "lexical-similarity": e.LexicalSimilarity(),
        "cocoa": e.CocoaMSP(),
        "cocoa-ppl": e.CocoaPPL(),
        "cocoa-mte": e.CocoaMTE(),
        "semantic-density": e.SemanticDensity(),
        "num-sem-sets": e.NumSemSets(),
        "eigval": e.EigValLaplacian(),
        "degmat": e.DegMat(),
        "eccentricity": e.Eccentricity(),
        "eigval-jaccard": e.EigValLaplacian("Jaccard_score"),
        "degmat-jaccard": e.DegMat("Jaccard_score"),
        "eccentricity-jaccard": e.Eccentricity("Jaccard_score"),
        "kle": e.KernelLanguageEntropy(),
        "luq": e.LUQ(),
        "eigenscore": e.EigenScore(),
        "attention-score": e.AttentionScore(),
        "rauq": e.RAUQ(),
        "focus": e.Focus(
            0.9, 0.01, TASK["model"], "idf.pickle", "", False, 0, 0, HELPERS["tagger"]
        ),
        "verbalized": e.Verbalized2S(ask, r"(\d*\.?\d+)"),
        "p-true": e.PTrue(),
    }


def distances(estimator: type, states: np.ndarray, background: np.ndarray) -> list[float]:
    """Each fold under a fit on the others, as in secondguess."""
    folds, scores = np.array(TASK["folds"]), np.empty(len(states))
    for held in (folds == fold for fold in set(folds)):
        scores[held] = estimator()(
            {
                "embeddings_decoder": states[held],
                "train_embeddings_decoder": states[~held],
                "background_train_embeddings_decoder": background,
            }
        )
    return scores.tolist()


def main() -> None:
    chosen, states = estimators(), []
    found: Any = defaultdict(lambda: {"shipped": [], "matched": []})
    for item in TASK["scored"]:
        stats = replay(item)
        states.append(stats["embeddings_decoder"][0])
        settings = compared(stats, ""), compared(matched(stats), f"{item['question']} ")
        positions = settings[1]["forwardpass_attention_weights"].shape[-1]
        factors = {"renyi": -1, "fisher-rao": -1, "attention-score": 1 / positions}
        for name, estimator in chosen.items():
            shipped = float(estimator(settings[0])[0])
            same = shipped if name == "verbalized" else float(estimator(settings[1])[0])
            found[name]["estimator"] = type(estimator).__name__
            found[name]["shipped"].append(shipped)
            found[name]["matched"].append(same * factors.get(name, 1))

    others = [replay(item, samples=False)["embeddings_decoder"][0] for item in TASK["background"]]
    for name, estimator in (
        ("mahalanobis", e.MahalanobisDistanceSeq),
        ("relative-mahalanobis", e.RelativeMahalanobisDistanceSeq),
    ):
        scores = distances(estimator, np.array(states), np.array(others))
        found[name] = {"estimator": estimator.__name__, "shipped": scores, "matched": scores}
    Path(sys.argv[2]).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
