"""Models behind an OpenAI-compatible endpoint, against a local stand-in."""

import math

import pytest
from conftest import QUESTIONS
from server import KEY, answering, completion, running_server
from stages import sample_shard

from secondguess.backends.dialect import Dialect
from secondguess.backends.replies import read_reply
from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.records import Capability, Generation, Question
from secondguess.storage import store

ASKED = [Question(row["id"], row["question"], []) for row in QUESTIONS[:6]]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with running_server() as running:
        yield running


def spec_of(url, detectors=("ppl",), **endpoint):
    study = {"name": "x", "models": [{"name": "m:7b", "endpoint": {"url": url, **endpoint}}]}
    study |= {"datasets": ["demo"], "detectors": detectors, "sampling": {"samples": 3}}
    [spec] = plan_study(study).runs.values()
    return spec


@pytest.fixture
def ask(server, tmp_path):
    def run(questions=ASKED, **options):
        path = tmp_path / f"generation/key/questions/0-{len(questions)}.parquet"
        sample_shard(path, questions, spec_of(server.url, **options), "")
        return list(store.read_records(Generation, [path]))

    return run


def test_requests_run_concurrently_each_with_its_own_seed(server, ask):
    server.delay = 0.1
    found = ask(concurrency=5)
    assert server.most_open == 5
    assert [g.greedy.text for g in found[:2]] == ["w1 w0", "w40 w0"]
    assert found[0].greedy.logprobs == pytest.approx([-0.1, -0.5])
    assert len({body["seed"] for body in server.bodies}) == len(server.bodies) == 6 * 4
    greedy = [body for body in server.bodies if body["temperature"] == 0]
    assert [(b["repeat_penalty"], b["top_logprobs"]) for b in greedy] == [(1, 10)] * 6
    assert all(body["model"] == "m:7b" for body in server.bodies)


def test_openai_gets_only_its_own_fields_and_extra_body_has_the_last_word():
    def body(url, **endpoint):
        spec = spec_of(url, **endpoint)
        return Dialect(spec, spec.model.endpoint).body(Question("q", "{x} w1", []), [1])

    own = {"model", "messages", "temperature", "top_p", "seed", "logprobs"}
    assert {*body("https://api.openai.com/v1")} == own | {"max_completion_tokens"}
    local = body("http://127.0.0.1:1/v1", extra_body={"seed": None, "top_k": 7})
    assert (local["top_k"], local["min_p"], local["max_tokens"], "seed" in local) == (
        7,
        0,
        32,
        False,
    )
    assert local["repeat_penalty"] == local["repetition_penalty"] == 1.2
    assert local["messages"][-1] == {"role": "user", "content": "Question: {x} w1."}
    assert [m["role"] for m in local["messages"]] == ["system", *["user", "assistant"] * 4, "user"]


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_fault_is_retried(server, ask, status):
    server.reply = lambda body: status if len(server.bodies) in {1, 2, 9} else answering(body)
    assert [g.greedy.text for g in ask()][::2] == ["w1 w0", "w3 w0", "w5 w0"]
    assert len(server.bodies) == 6 * 4 + 3


@pytest.mark.parametrize(("status", "remedy"), [(429, "quota"), (500, "server's log")])
def test_after_a_lasting_fault_no_finished_question_is_paid_for_again(server, ask, status, remedy):
    server.reply = lambda body: status if len(server.bodies) > 4 * 4 else answering(body)
    with pytest.raises(UserError, match=f"HTTP {status}.*\n.*{remedy}"):
        ask(retries=2, concurrency=1)
    assert len(server.bodies) == 4 * 4 + 3
    server.reply, server.bodies = answering, []
    assert [found.id for found in ask()] == [question.id for question in ASKED]
    assert len(server.bodies) == 2 * 4
    ask([*ASKED, Question("new", "w8", [])], timeout=9)
    assert len(server.bodies) == 3 * 4


def test_a_time_out_is_retried_and_then_explained(server, ask):
    server.delay = 1
    with pytest.raises(UserError, match="timed out.*\nRaise the endpoint's `timeout`"):
        ask(timeout=0.2, retries=1)
    assert len(server.bodies) == 2


def test_a_wrong_key_costs_one_request_and_is_not_repeated(server, ask, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-wrong-secret\n")
    with pytest.raises(UserError, match="HTTP 401.*Bearer \\[key\\].*\n.*as MY_KEY") as caught:
        ask(key_env="MY_KEY")
    assert "secret" not in str(caught.value)
    assert len(server.bodies) == 1
    with pytest.raises(UserError, match="UNSET_KEY is not set"):
        ask(key_env="UNSET_KEY")


@pytest.mark.parametrize(
    "endpoint",
    [
        {"url": "http://me:secret@127.0.0.1:1/v1"},
        {"url": "http://127.0.0.1:1/v1?key=secret"},
        {"url": "http://127.0.0.1:1/v1", "key_env": "sk-secret"},
        {"url": "http://127.0.0.1:1/v1", "api_key": "secret"},
    ],
)
def test_a_key_in_the_study_is_refused_without_being_repeated(endpoint):
    with pytest.raises(UserError, match="models\\[1\\].endpoint") as caught:
        spec_of(**endpoint)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("logprobs", [None, [], [None, None], [-9999, -9999], [0, 0], [3.5, -1]])
def test_missing_or_placeholder_log_probabilities_stop_the_first_reply(server, ask, logprobs):
    server.reply = lambda body: completion(["w1", " w2"], logprobs)
    with pytest.raises(UserError, match="These work without them: length, se-discrete") as caught:
        ask()
    assert "ppl" not in str(caught.value)
    assert len(server.bodies) == 1
    assert [g.access for g in ask(detectors=["degmat"])] == [Capability.TEXT] * 6


def test_ccp_needs_the_likeliest_tokens(server, ask):
    server.reply = lambda body: completion(["w1"], [-0.2])
    with pytest.raises(UserError, match="work without them: length, msp, ppl.*`top_logprobs: 0`"):
        ask(detectors=["ccp"])


def test_a_reply_that_is_no_completion(server, ask):
    server.reply = lambda body: {"error": "no credit"}
    with pytest.raises(UserError, match="no chat completion.*no credit"):
        ask()


@pytest.mark.parametrize(
    ("reply", "text", "logprobs"),
    [
        (completion([" A", "b", ""], [-1, -2, -3]), "Ab", [-1, -2]),  # llama.cpp's stop token
        (completion(["A", "<|im_end|>"], [-1, -3], content="A"), "A", [-1]),  # vLLM's
        (completion(["<think>", "A", "</think>", "\n", "A"], [-1, -2, -3, -4, -5]), "A", [-5]),
        (completion(["<think>", "A"], [-1, -2], finish="length"), "", []),
        (completion(["A"], [0], tops=True), "A", [0]),
        (completion(["北", "京"], [-1, -2], counted=3), "北京", [-1, -2]),
        (completion(["北", "京", ""], [-1, -2, -3], counted=4), "北京", [math.nan]),
    ],
)
def test_only_the_final_answers_tokens_count(reply, text, logprobs):
    found = read_reply(reply, asked_rivals=True)
    assert (found.text, found.access >= Capability.LOGPROBS) == (text, True)
    assert [token.logprob for token in found.tokens] == pytest.approx(logprobs, nan_ok=True)


def test_a_character_over_two_tokens():
    reply = completion(["\\xe5\\x8c", "\\x97"], [-1, -2], content="北")
    for entry, part in zip(
        reply["choices"][0]["logprobs"]["content"], ([229, 140], [151]), strict=True
    ):
        entry["bytes"] = part
    assert [(t.text, t.logprob) for t in read_reply(reply, False).tokens] == [("", -1), ("北", -2)]


@pytest.mark.parametrize(
    ("detector", "endpoint", "message"),
    [
        ("energy-aic", {}, "needs a local model.*\nThese work here: length, msp, .*ppl-aic"),
        ({"name": "lne", "token": "largest"}, {}, "needs a local model"),
        ("ccp", {"top_logprobs": 0}, "needs the likeliest tokens"),
        ("ppl", {"logprobs": False}, "These work here: length, se-discrete"),
    ],
)
def test_what_no_endpoint_serves_is_refused_while_planning(detector, endpoint, message):
    with pytest.raises(UserError, match=message):
        spec_of("http://127.0.0.1:1/v1", [detector], **endpoint)


def test_a_row_inserted_at_the_top_costs_one_question(server, ask):
    def numbered(*texts):
        return [Question(str(number), text, ["x"]) for number, text in enumerate(texts)]

    before = ask(numbered("w1", "w2"))
    requests = len(server.bodies)
    after = ask(numbered("w3", "w1", "w2"))
    assert len(server.bodies) - requests == 4  # one greedy answer and three samples
    assert [(found.id, found.question) for found in after] == [
        ("0", "w3"),
        ("1", "w1"),
        ("2", "w2"),
    ]
    for then, now in zip(before, after[1:], strict=True):
        assert [a.text for a in then.answers] == [a.text for a in now.answers]
