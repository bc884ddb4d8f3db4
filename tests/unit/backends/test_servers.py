"""What differs between servers: `n`, refused fields, reasoning, spellings and images."""

import base64
import io
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from server import KEY, answering, completion, running_server, with_n
from stages import sample_shard

from secondguess import Checker
from secondguess.backends.dialect import Dialect
from secondguess.backends.replies import read_reply
from secondguess.backends.texts import from_file
from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.requests import requests_text
from secondguess.records import Capability, Generation, Question
from secondguess.storage import store
from secondguess.storage.shards import generation_basis, signal_basis

LOST = completion(["<think>", "Hm"], [-1, -2], finish="length")
NOWHERE = "http://127.0.0.1:1/v1"  # for requests that are only written


@pytest.fixture(scope="module")
def running():
    with running_server() as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    running.reply, running.bodies, running.delay, running.most_open = answering, [], 0, 0
    return running


def plan_of(url=NOWHERE, endpoint=None, model=None, **study):
    entry = {"name": "m", "endpoint": {"url": url, "retries": 0, **(endpoint or {})}}
    usual = {"name": "x", "datasets": ["demo"], "detectors": ["lne"], "sampling": {"samples": 3}}
    return plan_study(usual | {"models": [entry | (model or {})]} | study)


def spec_of(*url, **settings):
    [spec] = plan_of(*url, **settings).runs.values()
    return spec


def numbered(count):
    return [Question(str(number), f"w{number:02}", []) for number in range(count)]


@pytest.fixture
def ask(server, tmp_path):
    def run(questions=3, **settings):
        asked = numbered(questions) if isinstance(questions, int) else questions
        path = tmp_path / f"generation/key/questions/0-{len(asked)}.parquet"
        sample_shard(path, asked, spec_of(server.url, **settings), "")
        return list(store.read_records(Generation, [path]))

    return run


@pytest.mark.parametrize(
    ("reply", "choices"),
    [
        (with_n(answering), [1, 9, 1, 9]),
        (answering, [1, 9, *[1] * 18]),
        (
            lambda b: (400, "No.") if b.get("n", 1) > 4 else with_n(answering)(b),
            [1, 9, 5, 3, 3, 3, 1, 3, 3, 3],
        ),
        (
            lambda b: (400, "'n' is not supported") if "n" in b else answering(b),
            [1, 9, 5, 3, 2, *[1] * 19],
        ),
        (lambda b: with_n(answering)(b) | {"timings": {}}, [1] * 20),
    ],
    ids=["has it", "ignores it", "limits it", "refuses it", "llama.cpp"],
)
def test_samples_come_in_as_few_requests_as_the_server_allows(server, ask, reply, choices):
    server.reply = reply
    found = ask(2, sampling={"samples": 9}, endpoint={"concurrency": 1})
    assert [body.get("n", 1) for body in server.bodies] == choices
    assert [len(one.scored_samples) for one in found] == [9, 9]
    assert len({found[1].answers[index].text for index in found[1].samples}) > 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_job_loses_only_the_request_in_flight(server, ask, tmp_path):
    import openai.resources.chat  # noqa: F401  # before the fork, so that it is imported once

    def reply(body):
        if len(server.bodies) == 7:
            os.kill(job, signal.SIGKILL)
        return answering(body)

    server.reply = reply
    if not (job := os.fork()):
        try:
            ask(endpoint={"concurrency": 1})
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(job, 0)[1]) == -signal.SIGKILL
    for file in tmp_path.rglob("*.jsonl"):
        file.write_text(file.read_text() + '{"member": 3, "rep')
    found = ask()
    assert len(server.bodies) == 3 * 4 + 1
    assert not [*tmp_path.rglob("*.jsonl")]
    assert [len(one.scored_samples) for one in found] == [3] * 3
    assert found[0].greedy.logprobs == pytest.approx([-0.1, -0.5])
    assert found[0].steps.top_logprobs[0, 1] == -4


def azure(body):
    if unknown := body.keys() & {
        "top_k",
        "min_p",
        "repetition_penalty",
        "repeat_penalty",
        "repeat_last_n",
        "chat_template_kwargs",
        "reasoning_effort",
    }:
        return 400, f"Unrecognized request arguments supplied: {', '.join(unknown)}"
    if body.get("top_logprobs", 0) > 5:
        return 400, "Invalid value for 'top_logprobs': must be less than or equal to 5."
    if "max_tokens" in body:
        return 400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    return None


def gemini(body):
    known = {"model", "messages", "max_tokens", "temperature", "top_p", "n", "reasoning_effort"}
    faults = [f'Unknown name "{name}": Cannot find field.' for name in body.keys() - known]
    return (400, "\n".join(faults)) if faults else None


def anthropic(body):
    if {"temperature", "top_p"} <= body.keys():
        return 400, "`temperature` and `top_p` cannot both be specified for this model."
    return (400, "n must be 1") if "n" in body else None


def gemma(body):
    return (400, "System role not supported") if body["messages"][0]["role"] == "system" else None


@pytest.mark.parametrize(
    ("refusal", "detector", "warning"),
    [
        (azure, "ccp", "repetition_penalty, top_k; `top_logprobs` is 5"),
        (gemini, "degmat", "logprobs, min_p.*seed, top_k"),
        (anthropic, "degmat", "do not apply: top_p"),
        (gemma, "msp", "the instruction opens the first turn"),
    ],
)
def test_a_refused_request_is_mended_with_one_warning(
    server, ask, caplog, refusal, detector, warning
):
    server.reply = lambda body: refusal(body) or answering({"seed": 0} | body)
    found = ask(detectors=[detector], model={"thinking": False})
    assert [one.greedy.text for one in found] == ["w1 w0", "w40 w0", "w3 w0"]
    assert [len(one.scored_samples) for one in found] == [3] * 3
    [message] = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert re.search(warning, message)
    instruction = spec_of().wording.instruction
    assert all(body["messages"][0]["content"].startswith(instruction) for body in server.bodies)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"detectors": ["msp"]}, "These work without them.*`logprobs: false`"),
        ({"endpoint": {"extra_body": {"top_k": 3}}}, "remove top_k in the endpoint's `extra_body`"),
        (
            {"model": {"chat_template_kwargs": {"a": 1}}},
            "Remove the model's `chat_template_kwargs`",
        ),
    ],
)
def test_what_the_study_asks_for_is_never_dropped(server, ask, settings, remedy):
    server.reply = lambda body: gemini(body) or answering({"seed": 0} | body)
    with pytest.raises(UserError, match=remedy):
        ask(**{"detectors": ["degmat"]} | settings)


def test_an_error_that_quotes_a_question_does_not_change_what_has_worked(server, ask):
    server.reply = lambda body: (400, "A seed?") if len(server.bodies) > 4 else answering(body)
    with pytest.raises(UserError, match="A seed"):
        ask(endpoint={"concurrency": 1})
    assert all("seed" in body for body in server.bodies)


@pytest.mark.parametrize(
    ("url", "model", "fields"),
    [
        (NOWHERE, {"chat_template_kwargs": {"a": 1}}, {"chat_template_kwargs": {"a": 1}}),
        (
            NOWHERE,
            {"thinking": False},
            {
                "chat_template_kwargs": {"enable_thinking": False, "thinking": False},
                "reasoning_effort": "none",
            },
        ),
        (
            NOWHERE,
            {"thinking": True, "max_thinking_tokens": 50},
            {
                "chat_template_kwargs": {"enable_thinking": True, "thinking": True},
                "max_tokens": 82,
                "thinking_token_budget": 50,
                "thinking_budget_tokens": 50,
            },
        ),
        ("https://api.openai.com/v1", {"thinking": False}, {"reasoning_effort": "none"}),
        (
            "https://openrouter.ai/api/v1",
            {"thinking": True},
            {"reasoning": {"max_tokens": 1024}, "max_tokens": 1056},
        ),
    ],
)
def test_the_fields_that_thinking_adds(url, model, fields):
    def body(spec):
        return Dialect(spec, spec.model.endpoint).body(numbered(1)[0], [0])

    usual, changed = body(spec_of(url)), body(spec_of(url, model=model))
    assert {name: value for name, value in changed.items() if usual.get(name) != value} == fields


def reply_of(pieces, content=None, finish="stop", **message):
    """The tokens' log-probabilities are -1, -2 and so on."""
    found = completion(pieces, range(-1, -99, -1), content=content, finish=finish)
    found["choices"][0]["message"] |= message
    return found


HARMONY = ["<|channel|>", "analysis", "<|message|>", "Lima", "?", "<|end|>", "<|start|>"]
HARMONY += ["assistant", "<|channel|>", "final", "<|message|>", "Lima", "<|return|>"]
PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]
PARTS += [{"type": "text", "text": "La"}, {"type": "text", "text": " Paz"}]


@pytest.mark.parametrize(
    ("reply", "text", "logprobs", "reasoning"),
    [
        (reply_of(["Lima", "? No.\n", "</think>", "\n\n", "Lima"]), "Lima", [-5], "Lima? No."),
        (reply_of(["[THINK]", "Cusco?", "[/THINK]", "Lima"]), "Lima", [-4], "Cusco?"),
        (reply_of(HARMONY, "Lima", reasoning="Lima?"), "Lima", [-12], "Lima?"),
        (reply_of(HARMONY), "Lima", [-12], "Lima?"),
        (
            reply_of(["", "Lima", "?", "", "Lima"], "Lima", reasoning_content="Lima?"),
            "Lima",
            [-5],
            "Lima?",
        ),
        (reply_of(["Lima"], reasoning="Lima?"), "Lima", [-1], "Lima?"),
        (reply_of(["end", "<|im_end|>"], "end"), "end", [-1], ""),
        (reply_of(["La", " Paz"], PARTS), "La Paz", [-1, -2], "Hm"),
        (reply_of(["La", "ĠPaz", "Ċ"], "La Paz\n"), "La Paz", [-1, -2], ""),
        (reply_of(["ĠBogot", "Ã", "¡"], "Bogotá"), "Bogotá", [-1, -2, -3], ""),
        (reply_of(["▁Bogot", "<0xC3>", "<0xA1>", "</s>"], "Bogotá"), "Bogotá", [-1, -2, -3], ""),
        (reply_of(["Ġ", "gantija"]), "Ġgantija", [-1, -2], ""),
    ],
)
def test_an_answer_has_its_own_log_probabilities(reply, text, logprobs, reasoning):
    found = read_reply(reply, asked_rivals=False)
    assert (found.text, found.reasoning) == (text, reasoning)
    assert [token.logprob for token in found.tokens] == logprobs


def test_the_reasonings_log_probabilities_never_stand_in_for_the_answers():
    reply = reply_of(["So", " Lima"], "Lima", reasoning="So Lima")
    assert read_reply(reply, asked_rivals=False).access == Capability.TEXT


@pytest.mark.parametrize(
    ("model", "reply", "text", "reasoning"),
    [
        ({"think_end_token": "###"}, reply_of(["Hm", "###", "Lima"]), "Lima", "Hm"),
        ({"thinking": True}, reply_of(["Cusco, or"], finish="length"), "", "Cusco, or"),
        ({"thinking": True}, reply_of(["Li"], finish="length", reasoning="Hm"), "Li", "Hm"),
        ({"thinking": True}, reply_of(["Lima"]), "Lima", ""),
    ],
)
def test_reasoning_without_a_marker_at_its_start(model, reply, text, reasoning):
    found = read_reply(reply, False, spec=spec_of(model=model))
    assert (found.text, found.reasoning) == (text, reasoning)


def test_a_stop_text_ends_the_answer_and_not_the_reasoning(server, ask):
    pieces = ["<think>", "A.\nB", "</think>", "\n", "Lima", ".\n", "Question"]
    server.reply = lambda body: reply_of(pieces, finish="length")
    [found] = ask(1, sampling={"samples": 1, "stop": "\n"})
    answer = found.greedy
    assert (answer.text, answer.reasoning_text, answer.truncated) == ("Lima.", "A.\nB", False)
    assert (answer.logprobs.tolist(), answer.reasoning_logprobs.tolist()) == (
        [-5, -6],
        [-1, -2, -3, -4],
    )
    assert not any("stop" in body for body in server.bodies)


def test_a_files_reasoning_is_set_aside():
    samples = ["[THINK]Cusco?[/THINK]Lima", "<think>Cusco", "Hm ## Lima"]
    question = Question("0", "Peru?", [], answer="Cusco? No.\n</think>\n\nLima", samples=samples)
    assert [(a.text, a.reasoning_text) for a in from_file(question, 9, "##").answers] == [
        *(("Lima", "Cusco? No."), ("Lima", "Cusco?"), ("", "Cusco"), ("Lima", "Hm")),
    ]


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        ({}, "`thinking: false`, or `thinking: true`.*`sampling.max_new_tokens` above 32"),
        ({"thinking": True}, "`max_thinking_tokens` above 1024"),
    ],
)
def test_lost_answers_stop_every_run_at_once_until_they_are_mended(server, ask, model, remedy):
    server.reply = lambda body: LOST
    for runs in (1, 2):
        with pytest.raises(UserError, match=f"first 4 answers are empty.*\n.*{remedy}"):
            ask(40, model=model)
        assert len(server.bodies) == 4 * runs
    server.reply = answering
    assert all(one.greedy.text for one in ask(5, model=model))


def test_lost_samples_beside_given_answers_stop_the_run(server, ask):
    server.reply = lambda body: LOST
    with pytest.raises(UserError, match="cut off inside its reasoning"):
        ask([Question(str(n), f"w{n}", [], answer="w1") for n in range(9)], detectors=["degmat"])


def test_lost_answers_do_not_stop_a_study_that_has_real_ones(server, ask):
    server.reply = lambda body: answering(body) if "w01" in str(body["messages"]) else LOST
    assert [one.greedy.text for one in ask(2)] == ["", "w40 w0"]
    assert [one.greedy.truncated for one in ask(8)] == [True, False, *[True] * 6]


def test_a_claim_detector_that_the_server_cannot_serve_costs_one_request(server, ask):
    server.reply = lambda body: completion(["w1"], [-1])
    with pytest.raises(UserError, match="likeliest tokens.*\n.*`top_logprobs: 0`"):
        ask(detectors=["length"], claims={"detectors": ["ccp"]})
    assert len(server.bodies) == 1


def test_each_image_is_sent_and_has_keys_of_its_own(server, ask, tmp_path):
    server.reply = lambda body: completion(["w1"], [-1])
    paths = [tmp_path / "a.jpg", tmp_path / "b.bmp"]
    for size, path in enumerate(paths, 2):
        Image.new("RGB", (size, size)).save(path)
    [first] = ask(
        [Question("0", "What?", [], image=str(paths[0]))],
        sampling={"samples": 0},
        detectors=["msp"],
    )
    asked = [Question(str(n), "What?", [], image=str(path)) for n, path in enumerate(paths[::-1])]
    second, moved = ask(asked, sampling={"samples": 0}, detectors=["msp"])
    assert (second.image, moved.image) == (str(paths[1]), str(paths[0]))
    assert signal_basis(first) == signal_basis(moved) != signal_basis(second)
    assert generation_basis(asked[0]) != generation_basis(Question("0", "What?", [], "b.bmp"))
    urls = [body["messages"][-1]["content"][0]["image_url"]["url"] for body in server.bodies]
    kinds, contents = zip(*(url.split(";base64,") for url in urls), strict=True)
    assert kinds == ("data:image/jpeg", "data:image/png")
    assert base64.b64decode(contents[0]) == paths[0].read_bytes()
    assert Image.open(io.BytesIO(base64.b64decode(contents[1]))).size == (3, 3)


def test_the_requests_are_counted_and_unread_samples_are_mentioned():
    def text(is_due=lambda shard: True, **study):
        return requests_text(plan_of(**{"shard_size": 60, "limit": 100} | study), is_due)

    assert "At most 400 to m at 127.0.0.1:1, for 100 answers and 300 samples; 200 if" in text()
    assert "At most 160 " in text(lambda shard: "60-100" in shard)
    assert "samples: 0" not in text()
    assert "samples: 0" in text(detectors=["msp"])
    assert "samples: 0" not in text(detectors=["msp"], claims={"detectors": ["selfcheck-nli"]})
    assert text(lambda shard: False, detectors=["msp"]) == ""


def test_a_checker_takes_thinking_and_an_image_and_gives_the_reasoning(server, tmp_path):
    server.reply = lambda body: reply_of(["<think>", "Hm", "</think>", "Red"])
    Image.new("RGB", (2, 2)).save(image := tmp_path / "a.png")
    with pytest.warns(UserWarning, match='No detector reads the 9 samples.*"samples": 0'):
        checker = Checker({"name": "m", "endpoint": server.url}, detectors=["msp"], thinking=True)
    [result] = checker.ask({"question": "Which colour?", "image": image})
    assert (result.answer, result.reasoning, result.scores) == ("Red", "Hm", {"msp": 4})
    assert server.bodies[0]["chat_template_kwargs"] == {"enable_thinking": True, "thinking": True}
    assert server.bodies[0]["messages"][-1]["content"][0]["type"] == "image_url"
    with pytest.raises(UserError, match="there is no file nothing.png"):
        checker.ask({"question": "Which?", "image": "nothing.png"})
    image.write_text("no image")
    with pytest.raises(UserError, match="Could not read .*a.png"):
        checker.ask({"question": "Which?", "image": image})


def test_threads_on_one_checker_overlap_within_its_concurrency(server):
    model = {"name": "m", "endpoint": {"url": server.url, "concurrency": 2}}
    checker, server.delay = Checker(model, detectors=["msp"], sampling={"samples": 0}), 0.1
    with ThreadPoolExecutor(4) as pool:
        found = [*pool.map(checker.ask, ["w0", "w2", "w4", "w6"])]
    assert [result.answer for [result] in found] == ["w1 w0", "w3 w0", "w5 w0", "w7 w0"]
    assert server.most_open == 2
