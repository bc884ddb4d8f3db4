"""Send one request to an OpenAI-compatible server, until it works or its fault proves lasting."""

import json
import os
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from secondguess.backends.dialect import Body, Dialect
from secondguess.backends.failures import Failure, failure_of, fields_named
from secondguess.backends.replies import error_in, read_reply, reported_status
from secondguess.backends.texts import Reply
from secondguess.config import Endpoint
from secondguess.config.specs import GenerationSpec
from secondguess.errors import UserError, first_line
from secondguess.records import Capability, Question, describe_capability

_DEFAULT_KEY = "OPENAI_API_KEY"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8  # seconds, as the client waits
_OF_THE_REQUEST = {200, 400, 422, 500}  # llama.cpp gives 500 for what its chat template refuses


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    status: str = ""  # by the server's own fields
    failure: Failure | None = None


@dataclass(frozen=True)
class _Fault:
    code: int  # HTTP's, or that of an error inside the reply
    cause: str
    failure: Failure | None  # None if it stops the study at once


class Client:
    """Any thread may use a client. Together they keep to the endpoint's `concurrency`."""

    def __init__(self, spec: GenerationSpec, server: Endpoint) -> None:
        try:
            import openai
        except ImportError:
            raise UserError(
                "A model with an `endpoint` needs the `api` extra. Run `pip install openai`."
            ) from None
        self._spec, self._server, self.dialect = spec, server, Dialect(spec, server)
        self._variable = server.key_env or _DEFAULT_KEY
        self._key = os.environ.get(self._variable, "").strip()
        if not self._key and (server.key_env or "api.openai.com" in server.url):
            raise UserError(f"The variable {self._variable} is not set. Export the key there.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise UserError(f"{self._variable} holds characters that no key has. Export it again.")
        self._completions = openai.OpenAI(
            base_url=server.url,
            api_key=self._key or "none",  # the client insists on one, and local servers do not
            timeout=server.timeout,
            max_retries=server.retries,
        ).chat.completions.with_raw_response
        self._room = threading.Semaphore(server.concurrency)

    def refusal(self, id_: str, cause: str, remedy: str) -> UserError:
        """A server may quote the key."""
        cause = (cause.replace(self._key, "[key]") if self._key else cause)[:400]
        return UserError(f"{self._server.url}, asked question '{id_}': {cause}\n{remedy}")

    def remedy(self, status: int) -> str:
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

    def _without(self, access: int) -> str:
        """Word the remedy for a server that gives no more than `access`."""
        setting = "top_logprobs: 0" if access else "logprobs: false"
        return (
            f"These work without them: {', '.join(self._spec.fallbacks[access])}. Choose among "
            f"them, or set the endpoint's `{setting}` and leave out `detectors`, also in `claims`."
        )

    def _setting_for(self, fault: _Fault, body: Body) -> str:
        """Name the setting that mends a refusal, as exactly as its words allow."""
        named = fields_named(fault.cause, body) if fault.code in {200, 400, 422} else set()
        if own := sorted(named & self._server.extra_body.keys()):
            return f"Change or remove {', '.join(own)} in the endpoint's `extra_body`."
        if "chat_template_kwargs" in named:
            return "Remove the model's `chat_template_kwargs`, or move its keys to `extra_body`."
        if named & {"logprobs", "top_logprobs"} and self._spec.needs:
            has_some = "logprobs" not in named and self._spec.needs > Capability.LOGPROBS
            return self._without(Capability.LOGPROBS if has_some else Capability.TEXT)
        if named & {"max_tokens", "max_completion_tokens"}:
            return "Change `sampling.max_new_tokens`, or the model's `max_thinking_tokens`."
        if not named:
            return self.remedy(fault.code)
        nulls = ", ".join(f"{name}: null" for name in sorted(named))
        effect = " The first answer is then a sample like the others." * ("temperature" in named)
        return f"Set the endpoint's `extra_body: {{{nulls}}}`.{effect}"

    def _read(self, completion: Any, body: Body) -> list[Outcome]:
        """Return an outcome for each choice that did not fail."""
        outcomes = []
        for number, choice in enumerate(completion.get("choices") or []):
            if (status := reported_status(choice)) != "failed":
                reply = read_reply(completion, "top_logprobs" in body, number, self._spec)
                if status:  # It is no attempt, so it says nothing of what the server offers.
                    reply = replace(reply, access=Capability.TOP_LOGPROBS)
                outcomes.append(Outcome(reply, status))
        return outcomes

    def _post(self, id_: str, body: Body, members: Sequence[int]) -> list[Outcome] | _Fault:
        import openai

        further = dict(body)
        named = {name: further.pop(name, None) for name in ("model", "messages")}
        try:
            with self._room:
                raw = self._completions.create(**named, extra_body=further)
        except openai.APIStatusError as error:
            cause = f"HTTP {error.status_code}: {' '.join(error.response.text.split())}"
            return _Fault(error.status_code, cause, failure_of(error.status_code, cause, body))
        except openai.APIConnectionError as error:
            late = isinstance(error, openai.APITimeoutError)
            remedy = "Raise the endpoint's `timeout`." if late else "Check that the server runs."
            raise self.refusal(id_, first_line(error), remedy) from None
        try:
            completion = json.loads(raw.content)
            outcomes = self._read(completion, body)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"this is no chat completion: {' '.join(raw.text.split())}"
            raise self.refusal(id_, cause, self.remedy(404)) from None
        if outcomes:
            self.dialect.accept(body, members, completion)
            return outcomes
        code, said = error_in(completion)
        cause = f"this is no chat completion: {' '.join((said or raw.text).split())}"
        if code in {408, 429} or code >= 500:
            return _Fault(code, cause, Failure(cause, code, is_passing=True))
        # Without an error, the rest of the reply is no message, so its words mean nothing.
        return _Fault(code, cause, failure_of(code, cause, body) if said else Failure(cause, code))

    def _request(self, question: Question, members: Sequence[int]) -> list[Outcome] | Failure:
        """Ask again for as long as refusals change the request."""
        body = self.dialect.body(question, members)
        while isinstance(fault := self._post(question.id, body, members), _Fault):
            failure = fault.failure
            if failure and (failure.is_explained or failure.is_passing):
                return failure
            if fault.code in _OF_THE_REQUEST:
                self.dialect.learn(body, bool(members[0]), fault.cause)
                refused, body = body, self.dialect.body(question, members)
                if body != refused:
                    continue
                if self.dialect.shrinks(len(members)):
                    return []
            if not failure:
                raise self.refusal(question.id, fault.cause, self._setting_for(fault, body))
            return failure
        return fault

    def ask(self, question: Question, members: Sequence[int]) -> dict[int, Outcome]:
        """Return the members' outcomes. Any that it lacks must be asked for again.

        This retries what OpenAI's client does not: a failure is stored for good, so it must last.
        """
        found = self._request(question, members)
        for attempt in range(self._server.retries):
            if not isinstance(found, Failure) or found.is_explained:
                break
            if attempt and not found.is_passing:
                break
            time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE))
            found = self._request(question, members)
        if isinstance(found, Failure):
            if found.is_passing:
                remedy = self.remedy(429 if found.code == 429 else 500)
                raise self.refusal(question.id, found.cause, remedy)
            return dict.fromkeys(members, Outcome(Reply([]), "failed", found))
        if not members[0] and (access := found[0].reply.access) < self._spec.needs:
            needed = describe_capability(self._spec.needs)
            cause = f"the study's detectors need {needed}, and the reply has none, or placeholders."
            raise self.refusal(question.id, cause, self._without(access))
        return dict(zip(members, found, strict=False))
