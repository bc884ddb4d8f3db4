"""One shard of one signal."""

from collections.abc import Sequence
from dataclasses import replace

from secondguess.jobspec import SignalSpec
from secondguess.records import SIGNALS, Generation, Origin, Signal
from secondguess.shards import fill_signal
from secondguess.store import File


def sentences(text: str) -> list[str]:
    import pysbd

    parts = (part.strip() for part in pysbd.Segmenter(language="en").segment(text))
    return [part for part in parts if part] or [text]


def signal_shard(
    path: File,
    generations: Sequence[Generation],
    spec: SignalSpec,
    revision: str,
    generator_revision: str,
) -> None:
    fill_signal(
        path, generations, revision, lambda new: _compute(new, spec, revision, generator_revision)
    )


def _compute(
    generations: list[Generation], spec: SignalSpec, revision: str, generator_revision: str
) -> tuple[Sequence[Signal], Origin]:
    # Imported here: a shard whose rows are all finished needs no torch.
    from transformers import AutoModelForSequenceClassification

    from secondguess.models.loading import Embedder, Stopwatch, load_model, load_tokenizer
    from secondguess.semantics import signals
    from secondguess.semantics.pairs import CrossEncoder, nli_scorer, similarity_scorer

    found: Sequence[Signal]
    if spec.signal == "embeddings":
        embedder = Embedder(spec.helper, revision)
        stopwatch = Stopwatch(embedder.model, revision)
        found = signals.embeddings(generations, embedder)
        return found, stopwatch.origin(len(found), embedder.texts_embedded)

    model = load_model(AutoModelForSequenceClassification, spec.helper, revision)
    encoder = CrossEncoder(model, load_tokenizer(spec.helper, revision))
    if SIGNALS[spec.signal][1] == "nli":
        scorer = nli_scorer(encoder)
    else:
        scorer = similarity_scorer(encoder, ask_equal=spec.signal == "agreement")
    if not spec.with_question:
        generations = [replace(generation, question="") for generation in generations]
    tokenizer = load_tokenizer(spec.generator, generator_revision)

    def decode(tokens: list[int]) -> str:
        text: str = tokenizer.decode(
            tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        return text

    stopwatch = Stopwatch(model, revision)
    match spec.signal:
        case "clusters":
            found = signals.clusters(generations, scorer)
        case "alternatives":
            found = signals.alternatives(generations, scorer, decode)
        case "similarity":
            found = signals.similarity(generations, scorer)
        case "relevance":
            found = signals.relevance(generations, scorer, decode)
        case "own_relevance":
            found = signals.relevance([g.first_samples(0) for g in generations], scorer, decode)
        case "entailment":
            found = signals.entailment(generations, scorer)
        case "support":
            split = sentences if spec.wording.task != "qa" else lambda text: [text]
            found = signals.support(generations, scorer, split)
        case "agreement":
            found = signals.agreement(generations, scorer)
    return found, stopwatch.origin(len(found), encoder.pairs_scored)
