"""What a user's signal gets: answers, and helpers that ask the model or let it read.

Names and shapes are public API. Helpers remember a batch's passes, so all signals and detectors of
a job share them.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from secondguess.backends.transformers.answers import to_answer
from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import Asked, encode_all, prompter_of, sampler_for
from secondguess.config.specs import SignalSpec
from secondguess.errors import UserError
from secondguess.models.toolkit import Toolkit
from secondguess.records import Answer as StoredAnswer
from secondguess.records import Floats, Generation
from secondguess.signals.passes.teacher_forcing import TeacherForcer, check_context, forcer_of
from secondguess.storage.keys import digest
from secondguess.tasks.qa import FREE

Template = Literal["study", "chat", "plain"]


@dataclass(frozen=True)
class Prompt:
    id: str  # of its question, or else its first words, for messages
    asked: Asked
    template: Template


class _Sequence(NamedTuple):
    """This is what the model reads. Only the results for `tokens` are kept."""

    prompt: Prompt
    prompt_ids: tuple[int, ...]
    reasoning: tuple[int, ...]
    tokens: tuple[int, ...]


@dataclass(frozen=True)
class Answer:
    """An answer of the study, or a reply to `ask`."""

    id: str
    question: str
    context: str
    text: str
    prompt_ids: list[int] = field(repr=False)  # all that comes before it, with any reasoning
    token_ids: list[int] = field(repr=False)  # (T,): without the stop token
    logprobs: Floats = field(repr=False)  # (T,)
    _sequence: _Sequence = field(repr=False)

    def follow_up(self, turn: str) -> Prompt:
        """Return a prompt in which the conversation goes on with the user's next turn."""
        prompt = self._sequence.prompt
        later = (*prompt.asked.later, self.text, turn)
        return replace(prompt, asked=prompt.asked._replace(later=later))

    def with_question(self, question: str, context: str | None = None) -> Prompt:
        """Return the same prompt with another question, and perhaps another passage."""
        prompt, context = self._sequence.prompt, self.context if context is None else context
        return replace(prompt, asked=prompt.asked._replace(question=question, context=context))


@dataclass(frozen=True)
class Reply(Answer):
    samples: list[str]


class Reading:
    """A reading is one teacher-forced text. Only what is used is computed, for the whole call."""

    def __init__(self, states: Callable[[], Floats], logprobs: Callable[[], Floats]) -> None:
        self._states, self._logprobs = states, logprobs

    @cached_property
    def hidden_states(self) -> Floats:
        """(T, layers + 1, d): row t is the state at token t, once the model has read it."""
        return self._states()

    @cached_property
    def logprobs(self) -> Floats:
        """(T,): of each token, given all before it."""
        return self._logprobs()


def _fields(prompt: Prompt, prompt_ids: Sequence[int], found: StoredAnswer) -> list[Any]:
    reasoning, tokens = found.reasoning.tolist(), found.tokens.tolist()
    sequence = _Sequence(prompt, (*prompt_ids,), (*reasoning,), (*tokens,))
    texts = [prompt.id, prompt.asked.question, prompt.asked.context, found.text]
    return [*texts, [*prompt_ids, *reasoning], tokens, found.logprobs.astype(np.float64), sequence]


def _listed(items: Any, what: str) -> list[Any]:
    if isinstance(items, str | Prompt | Answer):
        raise UserError(f"give a list of {what}, even of one.")
    return [*items]


def _prompt_of(given: Any, plain: bool) -> Prompt:
    if isinstance(given, str):
        return Prompt(given[:40], Asked(given), "plain" if plain else "chat")
    if not isinstance(given, Prompt | Answer):
        raise UserError(
            "a prompt is a text, or comes from an answer's `follow_up` or `with_question`. This "
            f"one is a {type(given).__name__}."
        )
    if plain:
        raise UserError("`plain` is for prompts that are texts. Remove it.")
    return given._sequence.prompt if isinstance(given, Answer) else given


class Helpers:
    def __init__(self, toolkit: Toolkit, spec: SignalSpec) -> None:
        self.model, self.tokenizer, self.seed = toolkit.model, toolkit.tokenizer, spec.seed
        self.passes = 0  # the texts that were asked for, whether or not they were known
        self._spec, own = spec.generator, prompter_of(toolkit, spec.examples, spec.wording)
        bare = replace(FREE, cue="")
        self._prompters: dict[Template, Prompter] = {
            "study": own,
            "chat": Prompter(self.tokenizer, 0, FREE, style=own.style),
            "plain": Prompter(self.tokenizer, 0, bare, plain=True, style=own.style),
        }
        self._states: dict[_Sequence, Floats] = {}
        self._logprobs: dict[_Sequence, Floats] = {}
        self._replies: dict[tuple[Prompt, Decoding], tuple[list[int], list[StoredAnswer]]] = {}

    def forget(self) -> None:
        for known in (self._states, self._logprobs, self._replies):
            known.clear()

    def answer_of(self, found: Generation) -> Answer:
        asked = Asked.again(found)._replace(history=(*found.history,))
        prompt = Prompt(found.id, asked, "study")
        return Answer(*_fields(prompt, found.prompt.tolist(), found.greedy))

    def holds_whole_states(self, value: Any) -> bool:
        """Tell whether a result has the states of several tokens in it, just as they were read."""
        if isinstance(value, dict | list | tuple):
            items = value.values() if isinstance(value, dict) else value
            return any(map(self.holds_whole_states, items))
        if not isinstance(value, np.ndarray) or value.ndim != 3 or len(value) < 2:
            return False
        return any(np.array_equal(value, states) for states in self._states.values())

    def _prompter(self, prompt: Prompt) -> Prompter:
        prompter = self._prompters[prompt.template]
        return prompter.with_image if prompt.asked.image else prompter

    def _encoded(self, prompts: Sequence[Prompt]) -> tuple[list[list[int]], dict[int, Any]]:
        found = [encode_all(self._prompters[one.template], [one.asked]) for one in prompts]
        images = {index: own[0] for index, (_, own) in enumerate(found) if own}
        return [tokens for [tokens], _ in found], images

    def ask(
        self,
        prompts: Sequence[str | Prompt | Answer],
        *,
        max_new_tokens: int = 32,
        samples: int = 0,
        temperature: float = 1.0,
        seed: int | None = None,
        plain: bool = False,
    ) -> list[Reply]:
        """Return the greedy reply to each prompt, with any samples.

        A text is the user's only turn in the model's chat template. With `plain`, the model
        continues the text itself, to the end of the line.
        """
        asked = [_prompt_of(one, plain) for one in _listed(prompts, "prompts")]
        if samples and seed is None:
            raise UserError(
                "samples need a seed. Give the signal the parameter `seed`, and pass `seed=seed`."
            )
        if max_new_tokens < 1 or samples < 0 or temperature <= 0:
            raise UserError(
                "`max_new_tokens` and `temperature` must be above 0, `samples` not below."
            )
        decoding = Decoding.greedy(max_new_tokens, 0 if plain else self._spec.thinking_budget)
        if samples:
            drawn: dict[str, Any] = {"samples": samples, "temperature": temperature, "seed": seed}
            decoding = replace(decoding, top_k=0, **drawn)
        groups: dict[Prompter, list[Prompt]] = {}  # Each template ends answers in its own way.
        for prompt in dict.fromkeys(asked):
            if (prompt, decoding) not in self._replies:
                groups.setdefault(self._prompter(prompt), []).append(prompt)
        for prompter, group in groups.items():
            self._sample(prompter, group, decoding)
        self.passes += len(asked)
        found = ((prompt, *self._replies[prompt, decoding]) for prompt in asked)
        return [
            Reply(*_fields(prompt, ids, greedy), [one.text for one in others])  # type: ignore[call-arg]
            for prompt, ids, (greedy, *others) in found
        ]

    def _sample(self, prompter: Prompter, prompts: list[Prompt], decoding: Decoding) -> None:
        tokens, images = self._encoded(prompts)
        lengths = [len(own) + decoding.steps for own in tokens]
        check_context(self.model, [prompt.id for prompt in prompts], lengths)
        sampler = sampler_for(self.model, prompter, decoding, self._spec.batch_size)
        # The prompt keys the random numbers, so that the batch changes nothing.
        keys, names = [*map(digest, tokens)], [prompt.id for prompt in prompts]
        for tree in sampler.grow(tokens, keys, images=images, names=names):
            found = ((leaf.members, to_answer(leaf, sampler.endings)) for leaf in tree.leaves)
            by_member = {member: answer for members, answer in found for member in members}
            answers = [by_member[member] for member in sorted(by_member)]
            self._replies[prompts[tree.index], decoding] = tokens[tree.index], answers

    def teacher_force(
        self,
        prompts: Sequence[str | Prompt | Answer],
        texts: Sequence[str] | None = None,
        *,
        plain: bool = False,
    ) -> list[Reading]:
        """Let the model read answers after their own prompts, or else `texts` after `prompts`."""
        given = _listed(prompts, "answers or prompts")
        if texts is None:
            if not all(isinstance(one, Answer) for one in given):
                raise UserError("give answers or replies, or else prompts and then their texts.")
            sequences = [answer._sequence for answer in given]
        else:
            sequences = self._sequences([_prompt_of(one, plain) for one in given], texts)
        self.passes += len(sequences)
        states = cache(lambda: self._known(self._states, sequences, self._read_states))
        logprobs = cache(lambda: self._known(self._logprobs, sequences, self._read_logprobs))

        def reading(index: int) -> Reading:
            return Reading(lambda: states()[index].copy(), lambda: logprobs()[index].copy())

        return [*map(reading, range(len(sequences)))]

    def _sequences(self, prompts: list[Prompt], texts: Sequence[str]) -> list[_Sequence]:
        texts = _listed(texts, "texts")
        if len(texts) != len(prompts) or not all(isinstance(text, str) for text in texts):
            raise UserError(f"give one text for each of the {len(prompts)} prompts.")
        return [
            _Sequence(prompt, (*ids,), (), (*self._prompter(prompt).encode_answer(text),))
            if text
            else _Sequence(prompt, (*ids,), (), ())
            for prompt, ids, text in zip(prompts, self._encoded(prompts)[0], texts, strict=True)
        ]

    @staticmethod
    def _known(
        known: dict[_Sequence, Floats],
        sequences: list[_Sequence],
        read: Callable[[list[_Sequence]], list[Floats]],
    ) -> list[Floats]:
        if new := [one for one in dict.fromkeys(sequences) if one not in known]:
            known.update(zip(new, read(new), strict=True))
        return [known[one] for one in sequences]

    def _forcer(self, sequences: list[_Sequence]) -> TeacherForcer:
        prompts = [[*one.prompt_ids] for one in sequences]
        replies = [[*one.reasoning, *one.tokens] for one in sequences]
        lengths = [len(prompt) + len(reply) for prompt, reply in zip(prompts, replies, strict=True)]
        # The study's own answers fit, even where an encoder and a decoder share their length.
        if not self.model.config.is_encoder_decoder:
            check_context(self.model, [one.prompt.id for one in sequences], lengths)
        images = {
            index: self._encoded([one.prompt])[1][0]
            for index, one in enumerate(sequences)
            if one.prompt.asked.image
        }
        margins = [len(one.tokens) + 1 for one in sequences]
        forcer = forcer_of(self.model, prompts, images, replies, margins)
        deque(forcer.read_prefix(), maxlen=0)
        return forcer

    def _read_states(self, sequences: list[_Sequence]) -> list[Floats]:
        forcer = self._forcer(sequences)

        def run(batch: Sequence[int]) -> list[Floats]:
            firsts = [len(forcer.sequences[i]) - len(sequences[i].tokens) for i in batch]
            pieces: list[list[torch.Tensor]] = [[] for _ in batch]  # one for each pass
            for done in forcer.read(batch):
                for row, (start, end) in enumerate(done.spans):
                    skip = max(firsts[row] - done.starts[row], 0)
                    layers = [layer[start + skip : end].cpu() for layer in done.states]
                    pieces[row].append(torch.stack(layers, 1))
            return [torch.cat(own).float().numpy() for own in pieces]

        return forcer.each(run)

    def _read_logprobs(self, sequences: list[_Sequence]) -> list[Floats]:
        found: dict[_Sequence, Floats] = {}
        if filled := [one for one in sequences if one.tokens]:
            forcer, counts = self._forcer(filled), [len(one.tokens) for one in filled]
            read = forcer.each(lambda batch: forcer.logprobs(batch, [counts[i] for i in batch]))
            found = dict(zip(filled, read, strict=True))
        return [np.array(found.get(one, []), dtype=np.float64) for one in sequences]
