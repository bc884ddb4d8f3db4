"""Properties of the file reader and of the config, on generated input. The seed is fixed."""

import contextlib
import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secondguess import config
from secondguess.data.files import read_questions
from secondguess.errors import UserError
from secondguess.pipeline.resolve import resolve
from secondguess.records import Question

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)

TYPED = st.sampled_from(["NA", "007", "3.50", "null", "1e5", "TRUE", "=1+1", "'", "[x]", "{a}"])
LETTERS = st.characters(categories=["L", "N", "P", "S"], exclude_characters="[") | st.sampled_from(
    [*' ,;\t|"\n']
)
TEXTS = (TYPED | st.text(LETTERS, min_size=1, max_size=12)).map(str.strip).filter(bool)
ROWS = st.lists(st.tuples(TEXTS, TEXTS, TEXTS), min_size=1, max_size=5, unique_by=lambda r: r[0])
CASES = st.sampled_from([str.lower, str.upper, str.title])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def expected(rows):
    return [Question(id_, text, [answer]) for id_, text, answer in rows]


@seeded
@given(ROWS, CASES, st.sampled_from(",;\t|"), st.permutations(range(3)), st.data())
def test_a_table_reads_the_same_however_it_is_saved(folder, rows, case, separator, order, data):
    def choice(*options):
        return data.draw(st.sampled_from(options))

    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=separator,
        lineterminator=choice("\n", "\r\n"),
        quoting=choice(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    )
    writer.writerows(choice([], [["My questions"]], [["Questions", "", ""], []]))
    for row in [[*map(case, ("id", "question", "answer"))], *rows]:
        writer.writerows([[row[i] for i in order], *choice([], [[]], [["", "", ""]])])
    (folder / "a.csv").write_bytes(text.getvalue().encode(choice("utf-8", "utf-8-sig")))
    assert read_questions(folder / "a.csv") == expected(rows)


@settings(seeded, max_examples=20)
@given(ROWS, CASES)
def test_every_format_gives_the_same_questions(folder, rows, case):
    header = [*map(case, ("id", "question", "answer"))]
    objects = [dict(zip(header, row, strict=True)) for row in rows]
    (folder / "b.json").write_text(json.dumps(objects))
    (folder / "b.jsonl").write_text("\n".join(json.dumps(o, ensure_ascii=False) for o in objects))
    pq.write_table(pa.Table.from_pylist(objects), folder / "b.parquet")
    book = openpyxl.Workbook()
    for row in [header, *rows]:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s"  # as text, even `=1+1`
    book.save(folder / "b.xlsx")
    for path in folder.glob("b.*"):
        assert read_questions(path) == expected(rows)


WORDS = ["question", "answer", "id", "a", *',;"\n\r\0[]{}:\\', "\ufeff", "1"]
NOISE = st.lists(st.sampled_from(WORDS), max_size=25).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS[:4]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(seeded, max_examples=300)
@given(NOISE | VALUES.map(json.dumps), st.sampled_from([".csv", ".json", ".jsonl"]))
def test_any_file_gives_questions_or_a_message_that_names_it(folder, text, suffix):
    path = folder / f"c{suffix}"
    path.write_bytes(text.encode())
    try:
        found = read_questions(path)
    except UserError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(question.text for question in found)
        assert len({question.id for question in found}) == len(found) > 0


STUDIES = st.fixed_dictionaries(
    {
        "name": st.just("mine"),
        "models": st.sampled_from(
            [["a/B"], "a/B, c", [{"name": "M", "endpoint": "http://127.0.0.1:1/v1/"}]]
        ),
        "datasets": st.sampled_from([["NQ"], "demo", ["My.csv"], [{"hub": "a/B", "limit": 3}]]),
    },
    optional={
        "limit": st.integers(1, 10**6),
        "sampling": st.fixed_dictionaries(
            {}, optional={"samples": st.integers(2, 1000), "top_p": st.floats(0.01, 1)}
        ),
        "detectors": st.lists(st.sampled_from(["MSP", "se", "ppl-aic"]), min_size=1, unique=True),
    },
)


def recased(value, case):
    if isinstance(value, dict):
        return {case(key): recased(item, case) for key, item in value.items()}
    return [recased(item, case) for item in value] if isinstance(value, list) else value


@settings(seeded, max_examples=15)
@given(STUDIES, CASES)
def test_a_study_is_the_same_in_any_letter_case_and_after_being_stored(study, case):
    parsed = config.parse_study(study)
    assert config.parse_study(recased(study, case)) == parsed
    stored = json.loads(json.dumps(resolve(parsed, read_datasets=False).as_config()))
    assert resolve(stored, read_datasets=False).as_config() == stored


SECTIONS = {
    "models": config.Model,
    "datasets": config.Dataset,
    "detectors": config.Detector,
    "labels": config.Label,
    **{n: f.annotation for n, f in config.Study.model_fields.items() if not f.description},
}
KEYS = [(key, None) for key in config.Study.model_fields]
KEYS += [(section, key) for section, model in SECTIONS.items() for key in model.model_fields]


@settings(seeded, max_examples=400)
@given(STUDIES, st.sampled_from(KEYS), VALUES)
def test_any_value_anywhere_gives_a_study_or_a_message(study, place, value):
    section, key = place
    if key:
        names = {"models": "m", "datasets": "nq", "detectors": "msp", "labels": "rouge"}
        value = [{"name": names[section], key: value}] if section in names else {key: value}
    with contextlib.suppress(UserError):
        found = resolve(study | {section: value}, read_datasets=False)
        assert found.detectors
        assert 1 <= found.sampling.samples <= 1000
