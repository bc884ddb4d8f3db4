"""Request answers from an OpenAI-compatible server.

Each request asks for one answer, since several servers ignore `n` or limit it.
"""

import json
import os
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import cycle, islice
from typing import Any

from secondguess.backends.registry import BACKENDS, Backend, Generated, Progress
from secondguess.backends.replies import read_reply
from secondguess.backends.texts import Reply, assemble, final_answer, from_file, words_of
from secondguess.config import Endpoint, Model
from secondguess.config.specs import GenerationSpec
from secondguess.errors import UserError, first_line
from secondguess.models.toolkit import Toolkit
from secondguess.records import Capability, Question, describe_capability
from secondguess.storage.keys import digest

_DEFAULT_KEY = "OPENAI_API_KEY"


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

    def _refusal(self, question: Question, cause: str, remedy: str) -> UserError:
        """A server may quote the key."""
        cause = (cause.replace(self._key, "[key]") if self._key else cause)[:400]
        return UserError(f"{self.server.url}, asked question '{question.id}': {cause}\n{remedy}")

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

    def _ask(self, question: Question, member: int) -> Reply:
        import openai

        if not member and question.answer is not None:
            return Reply(words_of(final_answer(question.answer)))
        body = request_body(self.spec, self.server, question, member)
        named = {name: body.pop(name, None) for name in ("model", "messages")}
        try:
            raw = self._client.chat.completions.with_raw_response.create(**named, extra_body=body)
        except openai.APIStatusError as error:
            cause = f"HTTP {error.status_code}: {' '.join(error.response.text.split())}"
            raise self._refusal(question, cause, self._remedy(error.status_code)) from None
        except openai.APIConnectionError as error:
            late = isinstance(error, openai.APITimeoutError)
            remedy = "Raise the endpoint's `timeout`." if late else "Check that the server runs."
            raise self._refusal(question, first_line(error), remedy) from None
        try:
            reply = read_reply(json.loads(raw.content), "top_logprobs" in body)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"this is no chat completion: {' '.join(raw.text.split())}"
            raise self._refusal(question, cause, self._remedy(404)) from None
        if not member and reply.access < self.spec.needs:
            setting = "top_logprobs: 0" if reply.access else "logprobs: false"
            raise self._refusal(
                question,
                f"the study's detectors need {describe_capability(self.spec.needs)}, and the reply "
                "has none, or placeholders.",
                f"These work without them: {', '.join(self.spec.fallbacks[reply.access])}. Choose "
                f"among them, or set the endpoint's `{setting}` and leave `detectors` out.",
            )
        return reply

    def generate(self, questions: Sequence[Question], progress: Progress) -> Generated:
        """After a fault, nothing more is requested."""
        members = self.spec.sampling.samples + 1
        yield from (
            (i, from_file(q, members - 1)) for i, q in enumerate(questions) if q.samples is not None
        )
        asked = [index for index, question in enumerate(questions) if question.samples is None]
        # The longest goes first and alone, so that a refusal costs one request.
        order = sorted(asked, key=lambda i: -len(questions[i].text + questions[i].context))
        waiting = ((index, member) for index in order for member in range(members))
        running: dict[Future[Reply], tuple[int, int]] = {}
        replies: dict[int, dict[int, Reply]] = {}
        fault, room = None, 1
        with ThreadPoolExecutor(self.server.concurrency) as pool:
            while True:
                for index, member in islice(waiting, 0 if fault else room - len(running)):
                    running[pool.submit(self._ask, questions[index], member)] = index, member
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index, member = running.pop(future)
                    if error := future.exception():
                        fault = fault or error
                        continue
                    if member or questions[index].answer is None:
                        room = self.server.concurrency
                    own = replies.setdefault(index, {})
                    own[member] = future.result()
                    if len(own) == members:
                        progress(1)
                        yield (
                            index,
                            assemble(questions[index], [own.pop(m) for m in range(members)]),
                        )
        if fault:
            raise fault


BACKENDS.add("endpoint", Server)
