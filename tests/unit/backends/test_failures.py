"""A question that a server declines or fails is marked, and a fault of the study stops it."""

import math

import pytest
from server import KEY, answering, completion, running_server
from stages import sample_shard

from secondguess import Checker
from secondguess.backends import client
from secondguess.claims.requests import replies_in
from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.records import Generation, Question
from secondguess.storage import store

TOO_LONG = (400, "This model's maximum context length is 8 tokens.")
OVERLOADED = {"error": {"code": 502, "message": "Provider returned error"}}


@pytest.fixture(scope="module")
def running():
    with running_server() as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0)
    running.reply, running.bodies = answering, []
    return running


@pytest.fixture(scope="module")
def spec(running):
    model = {"name": "m", "endpoint": {"url": running.url, "retries": 2, "concurrency": 1}}
    study = {"name": "x", "models": [model], "datasets": ["demo"], "detectors": ["lne"]}
    [found] = plan_study(study | {"sampling": {"samples": 1}}).runs.values()
    return found


@pytest.fixture
def ask(server, spec, tmp_path):
    def run(count=3):
        path = tmp_path / f"generation/key/questions/0-{count}.parquet"
        sample_shard(path, [Question(str(n), f"w{n:02}", []) for n in range(count)], spec, "")
        return list(store.read_records(Generation, [path]))

    return run


def only_for(word, reply):
    return lambda body: reply if word in body["messages"][-1]["content"] else answering(body)


def choice(finish="stop", **message):
    return {"choices": [{"finish_reason": finish, "message": {"content": None, **message}}]}


@pytest.mark.parametrize(
    ("reply", "status", "text"),
    [
        (choice(refusal="Not today."), "declined", "Not today."),
        (choice("content_filter", content="Take two"), "declined", "Take two"),
        ({"choices": [{"finish_reason": "content_filter"}]}, "declined", ""),
        (choice("tool_calls", content="Searching.", tool_calls=[{}]), "empty", "Searching."),
        (TOO_LONG, "failed", ""),
        ((400, "The prompt triggered our content management policy."), "failed", ""),
        (400, "failed", ""),
        ({"choices": []}, "failed", ""),
        ({"id": "x"}, "failed", ""),
    ],
)
def test_even_the_first_question_is_marked_and_the_others_go_on(server, ask, reply, status, text):
    server.reply = only_for("w00", reply)
    found = ask()
    assert [g.status for g in found] == [status, "", ""]
    assert [g.greedy.text for g in found] == [text, "w40 w0", "w3 w0"]
    assert replies_in(found)["0"] == ""


def test_a_failure_is_logged_without_the_key_and_not_paid_for_again(server, ask, caplog):
    server.reply = only_for("w01", 400)
    ask()
    assert "question '1': HTTP 400" in caplog.text
    assert "1 of 3 questions failed" in caplog.text
    assert KEY not in caplog.text
    server.bodies = []
    assert [g.status for g in ask(4)] == ["", "failed", "", ""]
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        ((400, "Unsupported parameter: top_k"), "top_k.*\n.*strict: true", 2),
        ((400, "`temperature` must be 1"), "must be 1.*\n.*extra_body: {temperature: null}", 1),
        ((400, "API key not valid"), "API key not valid", 1),
        (TOO_LONG, "context length.*\n4 of 4 questions failed.*Shorten", 4),
        ((400, "No."), "No.*\n4 of 4 questions failed", 8),
        ({"choices": []}, "no chat completion.*\n4 of 4 questions failed", 8),
    ],
)
def test_a_fault_of_every_request_stops_soon_and_stores_nothing(
    server, ask, tmp_path, reply, message, requests
):
    server.reply = lambda body: reply
    with pytest.raises(UserError, match=message):
        ask(40)
    assert len(server.bodies) == requests
    assert not [*tmp_path.rglob("*.parquet")]


@pytest.mark.parametrize("reply", [OVERLOADED, {"choices": []}, choice("error"), 400])
def test_a_failure_that_passes_is_not_stored(server, ask, reply):
    server.reply = lambda body: reply if len(server.bodies) == 3 else answering(body)
    assert [g.greedy.text for g in ask()] == ["w1 w0", "w40 w0", "w3 w0"]


@pytest.mark.parametrize("reply", [OVERLOADED, (400, "Upstream timed out"), {"choices": []}])
def test_an_outage_stops_the_study_and_its_questions_are_asked_again(server, ask, reply):
    server.reply = lambda body: reply if len(server.bodies) > 4 else answering(body)
    with pytest.raises(UserError):
        ask(6)
    server.reply, server.bodies = answering, []
    assert [g.status for g in ask(6)] == [""] * 6
    assert len(server.bodies) == 4 * 2


def test_a_setting_that_only_samples_have_stops_the_study(server, ask):
    server.reply = lambda body: (400, "No.") if body["temperature"] else answering(body)
    with pytest.raises(UserError, match="questions failed"):
        ask(4)


def test_a_checker_gives_each_status(server):
    replies = {
        "w1": completion(["I don't know."], [-1]),
        "w2": completion(["Ask the desk."], [-1]),
        "w3": choice(),
        "w4": {"choices": []},
    }
    server.reply = lambda b: replies.get(b["messages"][-1]["content"][-3:-1]) or answering(b)
    model = {"name": "m", "endpoint": server.url}
    checker = Checker(model, detectors=["ppl"], refusals=["ask the desk"])
    results = checker.ask(["w0", *replies])
    assert [r.status for r in results] == ["answered", "declined", "declined", "empty", "failed"]
    assert math.isnan(results[-1].scores["ppl"])
    assert checker.ask("w4")[0].status == "failed"

    server.reply = lambda body: replies["w1"]
    translator = Checker(model, detectors=["ppl"], task="translation")
    assert translator.ask("Ich weiß es nicht.")[0].status == "answered"
