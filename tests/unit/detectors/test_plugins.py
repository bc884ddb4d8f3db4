"""A plugin is a user's own detector."""

import math
from dataclasses import replace

import pytest

from secondguess import UserError
from secondguess.backends.texts import Reply, Token, assemble
from secondguess.config.specs import Layout
from secondguess.data.files import read_questions
from secondguess.detectors.catalog import find
from secondguess.pipeline.planner import plan_study
from secondguess.plugins.rows import Row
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
        ("@detector(estimator=dict)\ndef mine(answer): pass", "`estimator` is one of scikit"),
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


def test_a_wrong_value_is_traced_to_its_own_return(file):
    code = "@detector\ndef mine(logprobs):\n    if len(logprobs) > 5:\n        return 1.0\n"
    score = find("mine", file(code + "    return logprobs\n")).bind({})
    with pytest.raises(
        UserError, match=r"'q7'. mine.py, line 7: it returned an array of shape \(2,"
    ):
        score(FOUND, {})


def test_nan_is_no_score_with_a_warning_and_none_without(file, caplog):
    code = "@detector\ndef mine(answer, quiet=False):\n    return None if quiet else float('nan')\n"
    scorer = find("mine", file(code))
    assert math.isnan(scorer.bind({"quiet": True})(FOUND, {}))
    assert not caplog.text
    assert math.isnan(scorer.bind({})(FOUND, {}))
    assert "returned NaN for question 'q7'. mine.py, line 5" in caplog.text


def test_a_default_need_not_be_what_a_study_could_set(file):
    code = "@detector\ndef mine(answer, layer: int = None, cap: float = float('inf')):\n"
    assert find("mine", file(code + "    return min(cap, 2)\n")).bind({})(FOUND, {}) == 2


def test_older_options_keep_the_names_of_newer_inputs(file):
    path = file("@detector\ndef mine(answer, id=1, row=2, hidden_states=3):\n    return id + row\n")
    assert find("mine", path).bind({"row": 5})(FOUND, {}) == 6
    assert not plan({"name": "mine", "path": path}).signals


def test_a_row_lists_the_other_columns_and_gives_all_by_name(file, tmp_path):
    (tmp_path / "a.csv").write_text("id,question,answer,level\nq7,What?,That,3\n")
    [question] = read_questions(tmp_path / "a.csv", Layout(row=True))
    path = file(
        "@detector\n"
        "def mine(id, row, column='level'):\n"
        "    assert (id, row, row['answer']) == ('q7', {'level': '3'}, 'That')\n"
        "    return int(row[column])\n"
    )
    found = replace(FOUND, row=question.row)
    assert find("mine", path).bind({})(found, {}) == 3
    with pytest.raises(UserError, match="line 6: KeyError: the row has no 'levl'. Its.*level"):
        find("mine", path).bind({"column": "levl"})(found, {})


def test_a_row_keeps_the_types_that_its_file_has(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"question": "What?", "n": 3, "s": "3", "x": [0.50, null]}')
    [question] = read_questions(tmp_path / "a.jsonl", Layout(row=True))
    assert Row(question.row) == {"n": 3, "s": "3", "x": [0.5, None]}


def test_answers_stored_without_what_a_detector_needs_are_refused():
    text_only = assemble(Question("q7", "What?", []), [Reply([Token("A")])])
    with pytest.raises(UserError, match="MSP needs log-probabilities.*'q7'"):
        find("msp").bind({})(text_only, {})
