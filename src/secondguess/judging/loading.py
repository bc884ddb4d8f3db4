"""Load the model behind a label."""

from functools import partial

from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification

from secondguess.jobspec import LabelSpec
from secondguess.judging import labellers
from secondguess.labels.semantic import best_cosines
from secondguess.labels.stage import Judge
from secondguess.models.loading import Embedder, load_model, load_tokenizer
from secondguess.semantics.pairs import CrossEncoder, nli_scorer


def load_judge(spec: LabelSpec, revision: str) -> Judge:
    if spec.method == "semantic":
        embed = Embedder(spec.model, revision)
        return lambda answers, asked: best_cosines(answers, [q.references for q in asked], embed)
    tokenizer = load_tokenizer(spec.model, revision)
    if spec.method == "nli":
        model = load_model(AutoModelForSequenceClassification, spec.model, revision)
        nli = nli_scorer(CrossEncoder(model, tokenizer), "the label `nli`")
        return partial(labellers.unless_contained, partial(labellers.entailments, nli))
    model = load_model(AutoModelForCausalLM, spec.model, revision)
    return partial(labellers.unless_contained, partial(labellers.verdicts, model, tokenizer))
