"""The typed records that stages hand to each other.

Shapes use T for an answer's tokens (the stop token excluded), M for a question's distinct
answers, N for its samples and L for the model's layers. Logs are natural, and probabilities are
the model's raw ones unless a comment says otherwise.
"""

import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Pair = tuple[str, str]
# Maps pairs of texts to their NLI probabilities (pairs, 3) or to their similarities (pairs,).
PairScorer = Callable[[Sequence[Pair]], Floats]
Signal = Any  # the record that a signal registers: a frozen dataclass, such as `Clusters`

# The columns of every NLI result, whatever order the checkpoint uses.
ENTAILMENT, NEUTRAL, CONTRADICTION = 0, 1, 2
TOP_TOKENS = 10  # of each step
LETTERS = string.ascii_uppercase  # of a question's options
ATTENTION_FLOOR = 1e-12  # added before a logarithm
NO_ATTENTION = (
    "This model does not have attention weights in every layer. Leave out the detectors that read "
    "them: attention-score, rauq, focus, lookback-lens, tad and uhead."
)


Level = Literal["answer", "claim"]  # what a detector scores
Status = Literal["answered", "declined", "empty", "failed"]


class Capability(IntEnum):
    """How much a back end tells about its answers. Each value includes those below it."""

    TEXT, LOGPROBS, TOP_LOGPROBS, WEIGHTS = range(4)  # They are stored, so never renumber them.


def describe_capability(capability: int) -> str:
    top = "the likeliest tokens' log-probabilities"
    return ["the answers' text", "log-probabilities", top, "a local model"][capability]


@dataclass(frozen=True)
class Claim:
    """A sentence, a word or an atomic claim of an answer."""

    text: str
    spans: list[list[int]]  # each [start, end) in the answer; none if it was not found there
    wrong: bool | None = None
    statement: str = ""  # what models are asked about: the text, but for a word its sentence
    tokens: list[int] = field(default_factory=list)  # indices among the answer's


@dataclass(frozen=True)
class Claims:
    found: list[Claim]

    @property
    def matched(self) -> list[Claim]:
        return [claim for claim in self.found if claim.tokens]


@dataclass(frozen=True)
class Turn:
    role: str  # system, user or assistant
    text: str


@dataclass(frozen=True)
class LoggedToken:
    """A token of an existing answer, as the server that wrote it reported it."""

    text: str
    logprob: float
    rivals: list[str] = field(default_factory=list)  # the likeliest other tokens
    rival_logprobs: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class GivenScore:
    column: str
    value: float  # NaN for an empty cell


def with_options(question: str, choices: Sequence[str]) -> str:
    """Return a question with a lettered line for each option."""
    return "\n".join([question, *(f"{LETTERS[i]}. {option}" for i, option in enumerate(choices))])


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    references: list[str]
    context: str = ""  # a passage, read only if the prompt's template has a place for it
    # What a model has said already, if the study names such columns.
    answer: str | None = None
    samples: list[str] | None = None
    quality: float | None = None  # of `answer`
    claims: list[Claim] = field(default_factory=list)  # of `answer`, as people labelled them
    image: str = ""  # a file; in a study, its name is a digest of its content
    choices: list[str] = field(default_factory=list)  # The right one's text is the reference.
    # The conversation before it: perhaps a system turn, then user and assistant by turns.
    history: list[Turn] = field(default_factory=list)
    logprobs: list[LoggedToken] = field(default_factory=list)  # whose texts spell `answer`
    scores: list[GivenScore] = field(default_factory=list)  # that `column` detectors read
    row: str = ""  # its cells as JSON, if a plugin reads them

    @property
    def asked(self) -> str:
        """This is what a prompt's `{question}` stands for."""
        return with_options(self.text, self.choices)


@dataclass(frozen=True)
class Answer:
    """One distinct answer. A reasoning block is set aside, so the arrays hold the final answer."""

    text: str
    tokens: Ints  # (T,)
    logprobs: Floats  # (T,)
    spans: Ints  # (T, 2): each token's [start, end) in `text`
    largest_processed: Floats  # (T,): top log-probability after penalty, temperature and filters
    # None if the length limit cut the answer off. A token of text and a new line is the last of
    # `tokens` and the stop token at once, and then `stop_logprob` is 0.
    stop_token: int | None
    stop_logprob: float | None
    reasoning: Ints  # the tokens between the prompt and `tokens`
    truncated: bool  # cut off, or its reasoning block never closed
    reasoning_text: str = ""
    reasoning_logprobs: Floats | None = None  # None without reasoning, or if they are not known
    # Minus the mean of each step's ten largest log-probabilities, for the reasoning and `tokens`.
    confidences: Floats | None = None
    logits: Floats | None = None  # (T,): the raw ones of `tokens`, if a local model gave them
    # What the dataset's extraction finds in `text`, or "". It is never stored, but set on reading.
    final: str = ""

    @property
    def gist(self) -> str:
        """This is the text by which answers are compared with each other."""
        return self.final or self.text


@dataclass(frozen=True)
class Steps:
    """The greedy answer's next-token distributions, reduced. The last row follows the answer."""

    entropy: Floats  # (T + 1,)
    logsumexp: Floats  # (T + 1,)
    mean_logprob: Floats  # (T + 1,): over the vocabulary
    root_mass: Floats  # (T + 1,): the sum of the square roots of softmax(logits / 2)
    boosted_mass: Floats  # (T + 1,): the mass of the dominant tokens (BoostedProb)
    top_tokens: Ints  # (T + 1, 10): the answer's own token, then the likeliest others
    top_logprobs: Floats  # (T + 1, 10)
    likely_counts: Ints  # (T + 1,): how many tokens have a probability of at least 0.01
    likely_tokens: Ints  # (sum of likely_counts,): step after step
    likely_logprobs: Floats  # (sum of likely_counts,)


@dataclass(frozen=True)
class Gram:
    """All that spectral scores need to know about M vectors of `width` features."""

    products: Floats  # (..., M, M): inner products, float64
    means: Floats  # (..., M): each vector's mean over its features
    width: int

    @classmethod
    def of(cls, vectors: Floats) -> "Gram":
        rows = np.asarray(vectors, dtype=np.float64)
        return cls(rows @ rows.swapaxes(-1, -2), rows.mean(-1), rows.shape[-1])

    def layer(self, index: int) -> "Gram":
        return Gram(self.products[index], self.means[index], self.width)

    def take(self, rows: Ints) -> "Gram":
        return Gram(self.products[..., rows[:, None], rows], self.means[..., rows], self.width)


@dataclass(frozen=True)
class Generation:
    """A question's greedy answer and samples."""

    id: str
    question: str
    prompt: Ints
    answers: list[Answer]  # (M,) in order of first appearance: the greedy answer is first
    samples: Ints  # (N,): each sample's index in `answers`
    steps: Steps
    last_states: Gram  # (L + 1, M, M): at the last token, after reading it (z_T)
    predicting_states: Gram  # (L + 1, M, M): one position earlier (g_T)
    vocabulary: int
    context: str = ""
    # Below `WEIGHTS`, there are no states, what the model did not tell is NaN, and a token is an
    # index in `pieces`: the endpoint's tokens, or else the words.
    access: int = Capability.WEIGHTS
    pieces: list[str] | None = None
    spared: int = 0  # the samples after the N that adaptive sampling did not draw
    status: str = ""  # of the greedy answer, if the server's own fields say that it is no attempt
    image: str = ""  # as in `Question`
    decoder: str = ""  # the reader that ran a local model, such as "pooled"
    reasoning_steps: Steps | None = None  # of the greedy answer's reasoning, a row for each token
    # The greedy answer's matched claims. They are stored apart, and put here when they are read.
    claims: list[Claim] = field(default_factory=list)
    scores: list[GivenScore] = field(default_factory=list)  # the question's, put here likewise
    choices: list[str] = field(default_factory=list)  # which `question` lists too
    letter_logprobs: Floats | None = None  # (T, choices): -inf for a letter that was not reported
    # (choices,): the row of the step that names the picked letter. It is set with `Answer.final`.
    option_logprobs: Floats | None = None
    history: list[Turn] = field(default_factory=list)
    row: str = ""  # the question's, put here when it is read

    @property
    def greedy(self) -> Answer:
        return self.answers[0]

    @property
    def scored_samples(self) -> Ints:
        """These are the samples' indices in `answers`, without the empty samples."""
        return self.samples[[bool(self.answers[index].text) for index in self.samples]]

    @property
    def decoded_tokens(self) -> int:
        """This counts the tree's nodes, so tokens that answers share count once."""
        if self.access < Capability.WEIGHTS:  # each was written by itself
            return sum(len(self.answers[index].tokens) for index in (0, *self.samples))
        paths = [(*answer.reasoning.tolist(), *answer.tokens.tolist()) for answer in self.answers]
        return len({path[: end + 1] for path in paths for end in range(len(path))})

    def without_samples_lacking_logprobs(self) -> "Generation":
        """The answers keep their indices, so that every signal still fits."""
        known = np.array([not np.isnan(answer.logprobs).any() for answer in self.answers])
        return self if known.all() else replace(self, samples=self.samples[known[self.samples]])

    def with_reasoning(self) -> "Generation":
        """Count the reasoning's tokens as the first of each answer. The texts stay the answers'."""

        def whole(answer: Answer) -> Answer:
            if answer.reasoning_logprobs is None:
                return answer
            count = len(answer.reasoning)
            return replace(
                answer,
                tokens=np.concatenate([answer.reasoning, answer.tokens]),
                logprobs=np.concatenate([answer.reasoning_logprobs, answer.logprobs]),
                spans=np.pad(answer.spans, ((count, 0), (0, 0))),
                reasoning=answer.reasoning[:0],
                reasoning_logprobs=None,
                logits=None,
            )

        steps = self.steps
        if earlier := self.reasoning_steps:
            columns = zip(vars(earlier).values(), vars(steps).values(), strict=True)
            steps = Steps(*map(np.concatenate, columns))
        return replace(self, answers=[*map(whole, self.answers)], steps=steps, reasoning_steps=None)

    def first_samples(self, count: int) -> "Generation":
        """Return what a run with `count` samples gives: random numbers are keyed by sample."""
        samples = self.samples[:count]
        kept = np.arange(samples.max(initial=0) + 1)
        return replace(
            self,
            answers=self.answers[: len(kept)],
            samples=samples,
            spared=min(self.spared, count - len(samples)),
            last_states=self.last_states.take(kept),
            predicting_states=self.predicting_states.take(kept),
        )


@dataclass(frozen=True)
class Embeddings:
    gram: Gram  # (M, M): of the answers' sentence embeddings


@dataclass(frozen=True)
class Clusters:
    of_answer: Ints  # (M,): the meaning cluster, or -1 for an answer that is empty or not sampled


@dataclass(frozen=True)
class Alternatives:
    labels: Ints  # (T, 10): the NLI label of each of `Steps.top_tokens` against the greedy token


@dataclass(frozen=True)
class Similarity:
    matrix: Floats  # (M, M): of question + answer; NaN for an answer that is empty or not sampled


@dataclass(frozen=True)
class Relevance:
    of_answer: list[Floats]  # M of (T,): how much the meaning changes without each token


@dataclass(frozen=True)
class Entailment:
    matrix: Floats  # (M, M, 3): NLI probabilities, by premise and hypothesis; NaN if one is empty


@dataclass(frozen=True)
class Support:
    """NLI probabilities, with one of the greedy answer's sentences first and a sample second."""

    matrix: Floats  # (sentences, M, 3); NaN for an answer that is empty or not sampled


@dataclass(frozen=True)
class Agreement:
    """Similarity to the greedy answer, without the question. Equal texts go to the model too."""

    of_answer: Floats  # (M,): the mean of both orders; NaN if empty or not sampled


@dataclass(frozen=True)
class Keywords:
    of_token: Bools  # (T,): whether it overlaps a named entity, a noun or a number


@dataclass(frozen=True)
class Inspection:
    """One teacher-forced pass over the P tokens before the greedy answer, and the answer."""

    # (T + 1, L, heads): the attention that a position pays itself, from the last one before the
    # answer on. Row t is the step that predicts token t, which so looks one token back. L is 0 for
    # a model that lacks attention weights.
    diagonal: Floats
    prompt_diagonal: Floats  # (L,): the sum over the P positions of the heads' mean log of that
    strongest: Floats  # (T, T): step t's largest attention to token j, in any layer and head
    spectrum: Floats  # (P + T,): eigenvalues of the row-centred states' Gram matrix, middle layer
    answer_spectrum: Floats  # (T,): the same for the answer's positions
    mean_state: Floats  # (d,): of the last layer, over all P + T positions


@dataclass(frozen=True)
class Verdict:
    """What the model says when asked whether its answer is true."""

    log_odds: float  # of "true" against "false"


@dataclass(frozen=True)
class Statement:
    """What the model says when asked for the probability that its answer is right."""

    text: str


@dataclass(frozen=True)
class Verdicts:
    log_odds: Floats  # (claims,): of "true" against "false"


@dataclass(frozen=True)
class Echoes:
    """Each claim's mean middle-layer state, then that of its nearest stretch in each sample."""

    of_claim: list[Gram]  # each (1 + N, 1 + N), without the empty samples


@dataclass(frozen=True)
class Features:
    """What trained detectors read, for H heads in all layers. Only what they ask for is there.

    States are bfloat16, kept as their bits, since float16 can overflow: see `widened`.
    """

    last: Ints | None = None  # (L + 1, d): after reading the last token (z_T)
    first: Ints | None = None  # (d,): the last layer, predicting the first token (g_1)
    mean: Ints | None = None  # (d,): the last layer, over the answer's tokens
    middle: Ints | None = None  # (T, d): the middle layer, after reading each token
    layers: Ints | None = None  # (T, up to 8, d): evenly spaced layers, predicting each token
    lookback: Floats | None = None  # (T, H): the lookback ratio of each step
    near: Floats | None = None  # (T, 3, H): each step's attention to the tokens 1 to 3 back
    lags: Floats | None = None  # (T, 10, H): the same, up to 10 back
    activations: Ints | None = None  # (L, d_ff): of the MLPs, predicting the first token
    # (L, 21), for that token under the logit lens: 1 / its rank, the ten largest probabilities,
    # and the cosines of those ten tokens' embeddings with the layer before's.
    lens: Floats | None = None


def widened(bits: Ints | None) -> Floats:
    """Turn the bits of bfloat16 numbers into float32."""
    return (np.asarray(bits, dtype=np.uint32) << 16).view(np.float32)


@dataclass(frozen=True)
class OwnResult:
    """What a user's function returned for one answer, in the model's job."""

    value: str = "null"  # JSON, which names arrays by their index
    arrays: list[Floats] = field(default_factory=list)
    exit: int = 0  # which of the function's `exits` returned it
    answers: str = ""  # a digest of the generation that it describes


@dataclass(frozen=True)
class Origin:
    """How a stored record was computed."""

    revision: str
    dtype: str
    hardware: str
    packages: str
    seconds: float  # the record's share of its job's computing time, without model loading
    inputs: float  # likewise, of the distinct questions, texts or pairs that the model read
