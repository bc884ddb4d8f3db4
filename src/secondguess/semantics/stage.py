"""One shard of one signal."""

from collections.abc import Sequence

from secondguess.jobspec import SignalSpec
from secondguess.records import SIGNALS, Generation, Origin, Signal
from secondguess.shards import fill_shard, signal_basis
from secondguess.store import File


def signal_shard(
    path: File,
    generations: Sequence[Generation],
    spec: SignalSpec,
    revision: str,
    generator_revision: str,
) -> None:
    def compute(new: list[int]) -> tuple[Sequence[Signal], Origin]:
        return _compute([generations[i] for i in new], spec, revision, generator_revision)

    fill_shard(path, [signal_basis(generation) for generation in generations], revision, compute)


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
    scorer = (nli_scorer if SIGNALS[spec.signal][1] == "nli" else similarity_scorer)(encoder)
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
    return found, stopwatch.origin(len(found), encoder.pairs_scored)
