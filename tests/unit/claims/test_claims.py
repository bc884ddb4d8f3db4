"""Cutting answers into claims, aligning them to tokens, and the datasets that label them."""

import json
from dataclasses import replace

import numpy as np
import pytest
import transformers as tf
from builders import answer, generation

from secondguess.backends.transformers.answers import token_spans
from secondguess.claims import requests as consulting
from secondguess.claims.splitting import split
from secondguess.config.specs import ConsultSpec, Layout, SplitSpec
from secondguess.data.claim_sets import SETS
from secondguess.data.files import read_questions
from secondguess.data.hub import download_claim_set
from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.records import Claim, Claims, Question
from secondguess.text.segments import locate, pieces, sentences, words

FAMILY = "👨‍👩‍👧"


def texts(text, spans):
    return [text[start:end] for start, end in spans]


@pytest.fixture(scope="module")
def tokenizer():
    return tf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def said(tokenizer, text):
    tokens = tokenizer.encode(text)
    spans = np.array(token_spans(tokenizer, tokens)[1]).reshape(-1, 2)
    return generation([replace(answer(text, [0.5] * len(tokens), tokens), spans=spans)], [0])


def cut(found, unit, given=None, replies=None):
    spec = SplitSpec(unit=unit, language="en", given=given is not None)
    return split(spec, Question("q", "Q?", [], claims=given or []), found, replies or {}).found


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        ("en", ["It rose 3.5% to $1.25.", "Dr. Lee of the U.S. Navy agreed.", "And then it"]),
        ("en", [f"Nice {FAMILY}!", "Yes.", "Yes.", "Yes."]),
        ("de", ["Sie kam z. B. am 3. Mai an.", "Das kostet ca. 2,50 Euro."]),
        ("zh", ["北京是首都。", "它有2.1千万人！", "对吗"]),
    ],
)
def test_sentences_survive_decimals_abbreviations_repeats_and_a_missing_end(language, parts):
    text = ("" if language == "zh" else " ").join(parts)
    spans = sentences(text, language)
    assert texts(text, spans) == parts
    assert spans == sorted(spans)


@pytest.mark.parametrize("text", ["a ∯ b ȸ c. D ♨ e.", " \n1. One\n\n2. Two ...  ", "", "?!"])
def test_no_character_is_lost_between_sentences(text):
    assert "".join("".join(texts(text, sentences(text))).split()) == "".join(text.split())


def test_words():
    text = f"The U.S. paid 1,200.50, didn't it? 中国GDP {FAMILY}🇩🇪 well-known 3.x"
    assert texts(text, words(text)) == [
        *("The", "U.S.", "paid", "1,200.50", "didn't", "it", "中", "国", "GDP"),
        *(FAMILY, "🇩🇪", "well-known", "3", "x"),
    ]


@pytest.mark.parametrize(
    "text",
    ["鲁迅生于1881年。他写了《呐喊》。", f"We won 🎉 at 3.14 p.m. in the U.K. {FAMILY} too."],
)
@pytest.mark.parametrize("unit", ["word", "sentence"])
def test_a_claims_tokens_spell_it_even_where_bytes_of_a_character_are_tokens(tokenizer, text, unit):
    found = said(tokenizer, text)
    claims = cut(found, unit)
    assert len(claims) > (unit == "word")
    for claim in claims:
        spelt = tokenizer.decode(found.greedy.tokens[claim.tokens])
        assert claim.text in spelt
        for fewer in (claim.tokens[1:], claim.tokens[:-1]):
            assert claim.text not in tokenizer.decode(found.greedy.tokens[fewer])


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ("Ann lived in 1931", [[0, 3], [22, 29]]),  # the second `in`, beside its neighbour
        ("In 1931, Ann was born", [[0, 12], [25, 29]]),
        ("The rate is 2.5", [[44, 47], [48, 52], [57, 60]]),  # not the 2.55 of the other sentence
        ("2.5", [[57, 60]]),
        ("Zebras are striped", []),
        ("It was in the", []),  # function words alone match nothing
        ("", []),
    ],
)
def test_a_paraphrase_goes_to_its_own_words(claim, expected):
    text = "Ann was born in Graz, in 1931, at 2.55 kg.  The rate was 2.5 then."
    covered = {at for span in locate(claim, text, sentences(text)) for at in range(*span)}
    letters = {at for span in expected for at in range(*span) if text[at] != " "}
    assert {at for at in covered if text[at] != " "} == letters


def test_a_repeated_sentence_is_taken_in_turn_and_an_unmatched_one_is_kept(tokenizer):
    found = said(tokenizer, "He won. He won. He left.")
    given = [
        Claim(t, [], w) for t, w in [("He won.", False), ("Pigs fly", True), ("He won.", True)]
    ]
    claims = cut(found, "claim", given)
    assert [(c.spans, c.tokens, c.wrong) for c in claims] == [
        ([[0, 7]], [0, 1, 2], False),
        ([], [], True),
        ([[8, 15]], [3, 4, 5], True),
    ]
    assert len(Claims(claims).matched) == 2


def test_a_word_is_wrong_if_it_overlaps_a_span_and_is_asked_about_by_its_sentence(tokenizer):
    claims = cut(said(tokenizer, "Oslo is big. It is old."), "word", [Claim("", [[2, 6]], True)])
    assert [c.wrong for c in claims] == [True, True, False, False, False, False]
    assert [c.statement for c in claims] == ["Oslo is big."] * 3 + ["It is old."] * 3


def test_extracted_claims_stay_in_their_sentence_and_a_silent_extractor_loses_none(tokenizer):
    found = said(tokenizer, "Ann sings well. Ann sings and paints. Fine.")
    replies = {"q #0": "", "q #1": "Here:\n- Ann sings\n2. Ann paints\n- Owls hoot", "q #2": " "}
    claims = cut(found, "claim", replies=replies)
    assert [(c.text, c.spans) for c in claims] == [
        ("Ann sings well.", [[0, 15]]),
        ("Ann sings", [[16, 25]]),
        ("Ann paints", [[16, 19], [30, 36]]),
        ("Owls hoot", []),
        ("Fine.", [[38, 43]]),
    ]


def test_the_judge_reads_the_passage_and_only_yes_or_no_is_a_label():
    claims = Claims([Claim("c", [], statement=f"s{n}") for n in range(4)])
    found = generation([answer("a", [0.5])], [0])
    for task, context, passage in [("qa", "", "R"), ("qa", "C", "C"), ("summarisation", "", "Q")]:
        spec = ConsultSpec.model_construct(purpose="judge", language="en", task=task)
        asked = consulting.requests(spec, Question("q", "Q", ["R"], context), found, claims)
        assert [(q.text[:2], q.context) for q in asked] == [(f"s{n}", passage) for n in range(4)]
    replies = dict(
        zip((q.id for q in asked), ["Yes.", "**no**", "Unknown", "Nothing"], strict=True)
    )
    labels = [claim.wrong for claim in consulting.judged("q", claims, replies).found]
    assert labels == [False, True, None, None]


def test_pieces_cover_the_text_and_join_neighbouring_words():
    assert pieces("a b, c d", [[0, 1], [2, 3], [5, 6]], [[2, 8]]) == [
        ("a ", [True, False]),
        ("b", [True, True]),
        (", ", [False, True]),
        ("c", [True, True]),
        (" d", [False, True]),
    ]


def read(tmp_path, name, *rows):
    path = tmp_path / "copy.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return read_questions(path, Layout(claim_set=name))


def test_the_three_formats(tmp_path):
    row = {
        "id": 7,
        "model_input": "Q?",
        "Model_Output_Text": "\n Oslo, 1900",
        "hard_labels": [[8, 12]],
    }
    [found] = read(tmp_path, "mushroom_de", row)
    assert (found.id, texts(found.answer, found.claims[0].spans)) == ("7", ["1900"])

    parts = ["Ann B. Lee (born 1931) is a poet.", "She sails."]
    row = {"gpt3_text": " ".join(parts), "gpt3_sentences": parts}
    [found] = read(tmp_path, "wikibio", row | {"annotation": ["minor_inaccurate", "Accurate"]})
    assert found.text == "Write a Wikipedia passage about Ann B. Lee."
    assert [claim.wrong for claim in found.claims] == [True, False]
    with pytest.raises(UserError, match="line 1: claims and labels differ in number"):
        read(tmp_path, "wikibio", row | {"annotation": ["accurate"]})

    row = {"prompt": "Q?", "claims": [*"abc"], "claim_labels": [True, False, "unknown"]}
    rows = (
        row | {"source": "felm-wk", "response": "x"},
        row | {"source": "factool-qa", "response": None},
    )
    [found] = read(tmp_path, "factbench_factool", *rows)
    assert (found.id, found.answer) == ("1", "")
    assert [claim.wrong for claim in found.claims] == [False, True, None]
    with pytest.raises(UserError, match="no row of FactBench Factcheck"):
        read(tmp_path, "factbench_factcheck", *rows)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"claims": {"detectors": ["mspp"]}}, "claims.detectors: mspp: .*Did you mean 'msp'"),
        ({"claims": {"detectors": ["probe"]}}, "probe learns from labels.*`claims.judge`"),
        ({"claims": {"language": "german"}}, "no rules for 'german'"),
        ({"claims": {"unit": "word", "judge": "a/b"}}, "needs whole statements"),
        (
            {"claims": {"detectors": ["aic"], "samples": 0}, "datasets": ["wikibio"]},
            "claims.samples",
        ),
        ({"transfer": {"train": "nq"}}, "transfer: no detector that is trained on nq"),
        ({"detectors": [{"name": "probe", "weights": "no.parquet"}]}, "no file no.parquet"),
        ({"detectors": ["probe-aic"]}, "probe takes no suffix"),
        (
            {
                "models": [{"name": "m", "endpoint": "http://127.0.0.1:1/v1"}],
                "datasets": ["wikibio"],
            },
            "only a local model can read",
        ),
    ],
)
def test_a_faulty_study_is_refused_before_any_job(monkeypatch, changes, message):
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)
    with pytest.raises(UserError, match=message):
        plan_study({"name": "x", "models": ["owner/model"], "datasets": ["nq"]} | changes)


def test_a_file_that_is_named_like_a_labelled_set_stays_the_users_own(tmp_path):
    (tmp_path / "wikibio.csv").write_text("question,answer\nWho?,Ann\n")
    plan = plan_study(
        {"name": "x", "models": ["owner/model"], "datasets": [f"{tmp_path}/wikibio.csv"]}
    )
    assert (len(plan.answer_runs), plan.claim_runs) == (1, [])


@pytest.mark.parametrize(
    ("change", "fault"),
    [({"model_output_text": None}, "model_output_text: "), ({"hard_labels": [[0, 7]]}, "outside")],
)
def test_a_faulty_row_is_named_as_the_set_spells_it(change, fault):
    row = {"id": 1, "model_input": "Who?", "model_output_text": "鲁迅", "hard_labels": [[0, 2]]}
    assert SETS["mushroom_zh"].questions("f", [("line 1", [*row.items()])])[0].answer == "鲁迅"
    with pytest.raises(UserError, match=f"line 1: .*{fault}"):
        SETS["mushroom_zh"].questions("f", [("line 1", [*(row | change).items()])])


def test_factbench_is_planned_without_a_copy_and_asks_for_one_when_it_is_needed(monkeypatch):
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)
    plan = plan_study({"name": "s", "models": ["a/b"], "datasets": ["factbench_felm"]})
    assert {run.shards[-1].rsplit("/")[-1] for run in plan.runs} == {"0-184.parquet"}
    with pytest.raises(UserError, match=r"not on the Hub\. Put Factbench"):
        download_claim_set(SETS["factbench_felm"])
