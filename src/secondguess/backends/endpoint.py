"""Request answers from an OpenAI-compatible server.

Each request asks for one answer, since several servers ignore `n` or limit it.
"""

import json
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from typing import Any

from secondguess.backends.failures import Failure, Tally, failure_of
from secondguess.backends.registry import BACKENDS, Backend, Generated, Progress
from secondguess.backends.replies import error_in, read_reply, reported_status
from secondguess.backends.texts import Reply, assemble, final_answer, from_file, words_of
from secondguess.config import Endpoint, Model
from secondguess.config.specs import GenerationSpec
from secondguess.errors import UserError, first_line
from secondguess.models.toolkit import Toolkit
from secondguess.records import Capability, Question, describe_capability
from secondguess.storage.keys import digest

log = logging.getLogger(__name__)

_DEFAULT_KEY = "OPENAI_API_KEY"
_NO_REPLY = Reply([])
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8  # seconds, as the client waits


@dataclass(frozen=True)
class _Outcome:
    reply: Reply
    status: str = ""  # by the server's own fields
    failure: Failure | None = None


def _replies(outcomes: Sequence[_Outcome]) -> list[Reply]:
    """Return the replies. A sample without log-probabilities takes those of an equal one."""

    def is_whole(reply: Reply) -> bool:
        return not any(math.isnan(token.logprob) for token in reply.tokens)

    first, *samples = (outcome.reply for outcome in outcomes)
    whole = {(r.text, r.truncated): r for r in (*samples, first) if is_whole(r)}
    return [first, *(r if is_whole(r) else whole.get((r.text, r.truncated), r) for r in samples)]


def request_body(spec: GenerationSpec, server: Endpoint, question: Question, member: int) -> Any:
    """Member 0 is the greedy answer, and the others are samples."""
    sampling, wording = spec.sampling, spec.wording
    turns = wording.turns(spec.prompt.examples, question.text, question.context)
    messages = [("system", wording.instruction)] if wording.instruction else []
    messages += zip(cycle(["user", "assistant"]), turns)
    body: dict[str, Any] = {
        "model": spec.model.source,
        "messages": [{"role": role, "content": content} for role, content in messages],
        "max_completion_tokens" if server.is_strict else "max_tokens": sampling.max_new_tokens,
        "temperature": sampling.temperature if member else 0,
        "top_p": sampling.top_p if member else 1,
        "seed": int(digest(spec.seed, question.id, member), 16) % 2**31,
    }
    if server.logprobs and question.answer is None:
        body["logprobs"] = True
        if server.top_logprobs and not member:
            body["top_logprobs"] = server.top_logprobs
    if not server.is_strict:  # all are stated, or the server's own defaults would apply
        penalty = sampling.repetition_penalty if member else 1
        body |= {"top_k": sampling.top_k, "min_p": 0, "repetition_penalty": penalty}
        body |= {"repeat_penalty": penalty, "repeat_last_n": -1}  # llama.cpp's names
    return {name: value for name, value in (body | server.extra_body).items() if value is not None}


class Server(Backend):
    is_server, packages = True, ("openai",)

    @staticmethod
    def capability(model: Model) -> Capability:
        if model.answers or not model.endpoint or not model.endpoint.logprobs:
            return Capability.TEXT
        return Capability.TOP_LOGPROBS if model.endpoint.top_logprobs else Capability.LOGPROBS

    def __init__(self, spec: GenerationSpec, toolkit: Toolkit) -> None:
        super().__init__(spec, toolkit)
        server = spec.model.endpoint
        assert server
        try:
            import openai
        except ImportError:
            raise UserError(
                "A model with an `endpoint` needs the `api` extra. Run `pip install openai`."
            ) from None
        self.server = server
        self._variable = server.key_env or _DEFAULT_KEY
        self._key = os.environ.get(self._variable, "").strip()
        if not self._key and (server.key_env or "api.openai.com" in server.url):
            raise UserError(f"The variable {self._variable} is not set. Export the key there.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{self._variable} holds characters that no key has. Export it again.")
        self._client = openai.OpenAI(
            base_url=server.url,
            api_key=self._key or "none",  # the client insists on one, and local servers do not
            timeout=server.timeout,
            max_retries=server.retries,
        )
        self._has_succeeded = False  # A `Checker` keeps its back end from one call to the next.

    def _refusal(self, id_: str, cause: str, remedy: str) -> UserError:
        """A server may quote the key."""
        cause = (cause.replace(self._key, "[key]") if self._key else cause)[:400]
        return UserError(f"{self.server.url}, asked question '{id_}': {cause}\n{remedy}")

    def _remedy(self, status: int) -> str:
        if status in {401, 403}:
            return f"Export a valid key as {self._variable}, or name its variable in `key_env`."
        if status == 404:
            return "Check the model's name, and the URL, which usually ends in /v1."
        if status == 429:
            return "Check your quota, or lower the endpoint's `concurrency`, and run again."
        if status >= 500:
            return "See the server's log, and run the same command again."
        return (
            "If the prompt is too long, shorten it. If the server refuses a field, set the "
            "endpoint's `strict: true` or `logprobs: false`, or drop it in `extra_body`."
        )

    def _failure(self, question: Question, code: int, cause: str, body: Any) -> _Outcome:
        """Raise the fault unless it may be this question's alone."""
        if not (failure := failure_of(code, cause, body)):
            raise self._refusal(question.id, cause, self._remedy(code)) from None
        return _Outcome(_NO_REPLY, "failed", failure)

    def _request(self, question: Question, member: int) -> _Outcome:
        import openai

        body = request_body(self.spec, self.server, question, member)
        named = {name: body.pop(name, None) for name in ("model", "messages")}
        try:
            raw = self._client.chat.completions.with_raw_response.create(**named, extra_body=body)
        except openai.APIStatusError as error:
            cause = f"HTTP {error.status_code}: {' '.join(error.response.text.split())}"
            return self._failure(question, error.status_code, cause, body)
        except openai.APIConnectionError as error:
            late = isinstance(error, openai.APITimeoutError)
            remedy = "Raise the endpoint's `timeout`." if late else "Check that the server runs."
            raise self._refusal(question.id, first_line(error), remedy) from None
        try:
            completion = json.loads(raw.content)
            if (status := reported_status(completion)) != "failed":
                return _Outcome(read_reply(completion, "top_logprobs" in body), status)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"this is no chat completion: {' '.join(raw.text.split())}"
            raise self._refusal(question.id, cause, self._remedy(404)) from None
        code, said = error_in(completion)
        cause = f"this is no chat completion: {' '.join((said or raw.text).split())}"
        if code in {408, 429} or code >= 500:
            return _Outcome(_NO_REPLY, "failed", Failure(cause, code, is_passing=True))
        if not said:  # The rest of the reply is no message, so its words mean nothing.
            return _Outcome(_NO_REPLY, "failed", Failure(cause, code))
        return self._failure(question, code, cause, body)

    def _retried(self, question: Question, member: int) -> _Outcome:
        """Retry what the client does not. A failure is stored for good, so it must be lasting."""
        outcome = self._request(question, member)
        for attempt in range(self.server.retries):
            if not (failure := outcome.failure) or failure.is_explained:
                break
            if attempt and not failure.is_passing:
                break
            time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE))
            outcome = self._request(question, member)
        if (failure := outcome.failure) and failure.is_passing:
            code = 429 if failure.code == 429 else 500
            raise self._refusal(question.id, failure.cause, self._remedy(code))
        return outcome

    def _ask(self, question: Question, member: int) -> _Outcome:
        if not member and question.answer is not None:
            return _Outcome(Reply(words_of(final_answer(question.answer))))
        outcome = self._retried(question, member)
        reply = outcome.reply
        if outcome.status:  # It is no attempt, so it says nothing of what the server offers.
            return replace(outcome, reply=replace(reply, access=Capability.TOP_LOGPROBS))
        if not member and reply.access < self.spec.needs:
            setting = "top_logprobs: 0" if reply.access else "logprobs: false"
            raise self._refusal(
                question.id,
                f"the study's detectors need {describe_capability(self.spec.needs)}, and the reply "
                "has none, or placeholders.",
                f"These work without them: {', '.join(self.spec.fallbacks[reply.access])}. Choose "
                f"among them, or set the endpoint's `{setting}` and leave `detectors` out.",
            )
        return outcome

    def _outcomes(
        self, questions: Sequence[Question], order: list[int], tally: Tally
    ) -> Iterator[tuple[int, list[_Outcome]]]:
        """Yield each question's outcomes. After a fault, nothing more is requested."""
        members = self.spec.sampling.samples + 1
        dropped: set[int] = set()  # Their answers failed, so they need no samples.
        waiting = ((i, member) for i in order for member in range(members) if i not in dropped)
        running: dict[Future[_Outcome], tuple[int, int]] = {}
        found: dict[int, dict[int, _Outcome]] = {}
        fault = None
        with ThreadPoolExecutor(self.server.concurrency) as pool:
            while True:
                # Requests go one by one until one succeeds, so that a wrong setting costs one.
                room = self.server.concurrency if tally.has_succeeded else 1
                if not fault and not tally.is_hopeless:
                    for index, member in islice(waiting, room - len(running)):
                        running[pool.submit(self._ask, questions[index], member)] = index, member
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index, member = running.pop(future)
                    if error := future.exception():
                        fault = fault or error
                        continue
                    own = found.setdefault(index, {})
                    own[member] = outcome = future.result()
                    if not outcome.failure and (member or questions[index].answer is None):
                        self._has_succeeded = tally.has_succeeded = True
                    if outcome.failure and not member:
                        dropped.add(index)
                        yield index, [outcome] * members
                    elif len(own) == members and index not in dropped:
                        yield index, [own.pop(m) for m in range(members)]
        if fault:
            raise fault

    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        """A question that fails alone is marked. If most do, the study stops."""
        samples = self.spec.sampling.samples
        yield from (
            (i, from_file(q, samples)) for i, q in enumerate(questions) if q.samples is not None
        )
        asked = [index for index, question in enumerate(questions) if question.samples is None]
        # Long and short prompts alternate, so that those that are too long never fail in a row.
        ranked = sorted(asked, key=lambda i: -len(questions[i].text + questions[i].context))
        order = [*chain(*zip(ranked, reversed(ranked), strict=True))][: len(ranked)]
        tally, held = Tally(len(asked), self._has_succeeded), []
        for index, outcomes in self._outcomes(questions, order, tally):
            question, (first, *drawn) = questions[index], outcomes
            failure = first.failure
            if drawn and all(sample.failure for sample in drawn):
                failure = drawn[0].failure
            tally.add(question.id, failure)
            progress(1)
            generation = replace(assemble(question, _replies(outcomes)), status=first.status)
            # What is yielded is stored for good, so a failure waits until the server proves well.
            if failure:
                held.append((index, generation))
                continue
            yield index, generation
            if tally.answered >= len(tally.failures) and not tally.is_hopeless:
                yield from held
                held.clear()
        if tally.failures:
            self._report(tally)
        yield from held

    def _report(self, tally: Tally) -> None:
        id_, failure = next(reversed(tally.failures.items()))
        count = f"{len(tally.failures)} of {len(tally.failures) + tally.answered} questions failed"
        if tally.is_hopeless:
            remedy = self._remedy(404 if failure.code == 200 else 400)
            if failure.is_explained:
                remedy = "Shorten or remove them, or change the prompt or the server's limits."
            raise self._refusal(id_, failure.cause, f"{count}, so no more are asked. {remedy}")
        log.warning("%s", self._refusal(id_, failure.cause, f"{count}, and the others go on."))


BACKENDS.add("endpoint", Server)
