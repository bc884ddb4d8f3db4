"""A plugin is a user's own detector."""

import pytest

from secondguess import UserError
from secondguess.backends.texts import Reply, Token, assemble
from secondguess.detectors.catalog import find
from secondguess.pipeline.planner import plan_study
from secondguess.records import Question

HEAD = "from secondguess.detectors import detector\n\n"
REPLIES = [Reply([Token("A", -1), Token(" b", -3)], access=1), Reply([Token("C", -2)]), Reply([])]
FOUND = assemble(Question("q7", "What?", []), REPLIES)


@pytest.fixture
def file(tmp_path):
    def write(code):
        (tmp_path / "mine.py").write_text(HEAD + code)
        return str(tmp_path / "mine.py")

    return write


def plan(*detectors):
    return plan_study({"name": "x", "models": "a/b", "datasets": "demo", "detectors": detectors})


def test_it_gets_what_it_names_as_copies_and_its_options(file):
    path = file(
        "@detector\n"
        "def My_Score(question, answer, samples, tokens, logprobs, weight: float = 1):\n"
        "    assert (question, answer, samples, tokens) == ('What?', 'A b', ['C'], ['A', ' b'])\n"
        "    logprobs *= weight\n"
        "    return -logprobs.min()\n"
    )
    scorer = find("my_score", path)
    assert [scorer.bind(options)(FOUND, {}) for options in ({"weight": "2"}, {})] == [6, 3]
    with pytest.raises(UserError, match="weight: it should be a valid number"):
        scorer.bind({"weight": "heavy"})


def test_an_edit_to_it_or_to_a_module_beside_it_scores_again_and_samples_nothing(file, tmp_path):
    (tmp_path / "my_helper.py").write_text("X = 1")
    code = "import my_helper\n@detector\ndef mine(answer, clusters):\n    return 1\n"
    plans = [plan({"name": "mine", "path": file(code)}, "mine-aic")]
    plans.append(plan({"name": "mine", "path": file(code + "# edited")}, "mine-aic"))
    (tmp_path / "my_helper.py").write_text("X = 2")
    plans.append(plan({"name": "mine", "path": file(code + "# edited")}, "mine-aic"))
    assert (
        len(
            {
                path
                for one in plans
                for path, job in one.jobs.items()
                if job.rule == "score_detector"
            }
        )
        == 3
    )
    for one in plans:
        assert ({*one.runs}, {*one.signals}) == (
            {*plan("se").runs},
            {*plan("se").signals},
        )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def mine(answer): return 1", "mine.py defines no detector. Put `@detector`"),
        (
            "@detector\ndef mine(sampels): pass",
            "line 3: unknown input 'sampels'. Did you mean 'samples'",
        ),
        ("@detector\ndef msp(answer): pass", "`msp` is a built-in detector"),
        ("@detector\ndef mien(answer): pass", "unknown detector 'mine'. Did you mean 'mien'"),
        ("@detector\ndef mine(answer, limit=3): pass", "cannot be called `limit`"),
        ("import nothing_such", "mine.py, line 3: ModuleNotFoundError"),
        ("def (", "SyntaxError.*line 3"),
    ],
)
def test_a_faulty_file_stops_the_plan(file, code, message):
    with pytest.raises(UserError, match=message):
        plan({"name": "mine", "path": file(code)})


@pytest.mark.parametrize(
    ("body", "message"),
    [("1 / 0", "question 'q7'. mine.py, line 5: ZeroDivisionError"), ("[1]", "Return one float")],
)
def test_a_fault_while_scoring_names_the_question(file, body, message):
    score = find("mine", file(f"@detector\ndef mine(answer):\n    return {body}\n")).bind({})
    with pytest.raises(UserError, match=message):
        score(FOUND, {})


def test_answers_stored_without_what_a_detector_needs_are_refused():
    text_only = assemble(Question("q7", "What?", []), [Reply([Token("A")])])
    with pytest.raises(UserError, match="MSP needs log-probabilities.*'q7'"):
        find("msp").bind({})(text_only, {})
