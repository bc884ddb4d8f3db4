"""How many tokens the models of a study read and write, for estimates and for requests alike.

The usual counts are means of the committed studies. A request to a scheduler takes generous ones.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from secondguess.config.specs import GenerationSpec, ModelSpec, SignalShard, SignalSpec
from secondguess.pipeline.cost import Demand, nominal_parameters
from secondguess.signals.plugins import parts_of
from secondguess.signals.registry import OWN, SIGNALS
from secondguess.tasks.registry import TASKS

_ARTICLE = 1000  # tokens of a passage or a news article
_FRAME = 10  # a chat template's tokens around a question
_BATCH = 32  # questions that a GPU is taken to decode at once
# Tokens for each answer. An extractor or a judge of claims gets ten requests, each with a passage.
_FIXED_TOKENS = {"labelling": 400, "consulting": 5000, "training": 1000}
_TREE_BYTES, _SIGNAL_BYTES = 400, 100  # for each token of the tree, or of the answer
_LONGEST_SECONDS = 40 * 60  # of a batch's computing, unless a single shard takes longer
Characters = tuple[float, float] | None  # the mean lengths of a file's questions and answers


@dataclass(frozen=True)
class Lengths:
    """The tokens of one question: its own prompt, its greedy answer and all of its answers."""

    prompt: float
    answer: float
    tree: float
    reasoning: float = 0  # before the greedy answer


def lengths_of(spec: GenerationSpec, characters: Characters, *, generous: bool = False) -> Lengths:
    sampling, wording = spec.sampling, spec.wording
    asked, answer, further = TASKS[wording.task].typical_tokens
    if generous:
        if wording.has_context or TASKS[wording.task].reads_articles:
            asked = _ARTICLE
        # A high length limit suggests long answers. Samples are taken to share nothing.
        longer = max(2 * answer, sampling.max_new_tokens / 16)
        answer = further = min(longer, sampling.max_new_tokens)
    if characters:  # about four to a token
        asked, given = (count / 4 for count in characters)
        if given:
            answer, further = given, min(given, sampling.max_new_tokens)
    samples = min(sampling.samples, 1.5 * (sampling.adaptive or math.inf))
    # Samples share little of their reasoning, which is taken to use half its budget, or all.
    reasoning = spec.model.thinking_budget / (1 if generous else 2)
    tree = answer + further * samples + reasoning * (1 + samples)
    return Lengths(asked + _FRAME, answer, tree, reasoning)


def signal_tokens(spec: SignalSpec, lengths: Lengths) -> float:
    """Return how many tokens a signal's model reads for one question."""
    kind = SIGNALS[spec.signal]
    if kind.tokens:
        return kind.tokens(spec, lengths.prompt, lengths.answer)
    if kind.role == "generator":
        return kind.passes * (lengths.prompt + lengths.reasoning + lengths.answer)
    text = lengths.answer + (lengths.prompt - _FRAME if spec.with_question else 0) + 2
    tree = max(lengths.tree - lengths.reasoning * (1 + spec.samples), lengths.answer)
    count = {"sample": spec.samples, "token": lengths.answer, "tree token": tree}[kind.per]
    return kind.pairs * count * 2 * min(text, kind.longest_text)


def _signal_bytes(spec: SignalSpec, answer: float) -> float:
    """A model of 32 layers has about this width, and each number of a state takes 2 bytes."""
    if not (parts := spec.parts):
        return _SIGNAL_BYTES * answer
    state = 2 * math.sqrt(nominal_parameters(spec.helper.source, "generator") / 12 / 32)
    by_token = 1 + sum({"layers": 8, "lags": 5, "near": 1.5}.get(part, 0) for part in parts)
    whole = sum({"last": 33, "activations": 100}.get(part, 0) for part in parts)
    return _SIGNAL_BYTES * answer + state * (whole + answer * by_token)


def fixed_demand(model: ModelSpec, work: str, answers: int, at_once: int) -> Demand:
    return Demand(model, at_once, answers * _FIXED_TOKENS[work])


def sampling_demand(spec: GenerationSpec, count: int, characters: Characters) -> Demand:
    most, usual = lengths_of(spec, characters, generous=True), lengths_of(spec, characters)
    return Demand(
        spec.model,
        count,
        count * (most.prompt + most.tree),
        steps=(spec.sampling.max_new_tokens + spec.model.thinking_budget) * max(1, count / _BATCH),
        usual_tokens=count * (usual.prompt + usual.tree),
        stored_bytes=count * _TREE_BYTES * usual.tree,
    )


def _with_passes(group: list[SignalShard]) -> list[SignalShard]:
    """Users' detectors of hidden states share one pass, so only one of them counts."""
    own = (shard for shard in group if shard.spec.signal.startswith(OWN))
    sharing = [shard.path for shard in own if parts_of(shard.spec.signal)[1] == "detector"]
    return [shard for shard in group if shard.path not in sharing[1:]]


def signal_batches(
    role: str, spec: GenerationSpec, characters: Characters, groups: Iterable[list[SignalShard]]
) -> Iterator[tuple[list[SignalShard], Demand]]:
    """Go by the model's name and not by its download, so that every job plans the same batches."""
    batch: list[SignalShard] = []
    total = None
    for group in groups:
        first = group[0].spec
        scored = spec.sampling.model_copy(update={"samples": first.samples})  # A sweep draws more.
        spec = spec.model_copy(update={"sampling": scored})
        most, usual = lengths_of(spec, characters, generous=True), lengths_of(spec, characters)
        read = _with_passes(group)
        more = Demand(
            first.helper,
            max(shard.count for shard in group),
            sum(shard.count * signal_tokens(shard.spec, most) for shard in read),
            usual_tokens=sum(s.count * signal_tokens(s.spec, usual) for s in read if not s.twin),
            stored_bytes=sum(s.count * _signal_bytes(s.spec, usual.answer) for s in group),
        )
        size = nominal_parameters(first.helper.source, role)
        if total and (total + more).computing_seconds(size) > _LONGEST_SECONDS:
            yield batch, total
            batch, total = [], None
        batch, total = [*batch, *group], total + more if total else more
    if total:
        yield batch, total
