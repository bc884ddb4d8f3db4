"""An artifact holds nothing private, and rebuilds where its data and its model are missing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from secondguess.artifact.pins import WHEEL
from secondguess.cli.parser import main
from secondguess.storage import store

PLUGIN = """
from scale import FACTOR
from secondguess.detectors import detector

@detector
def weakest(logprobs):
    return -FACTOR * logprobs.min()
"""
LABEL = """
from secondguess.labels import label

GOOD = open("good.txt").read()

@label
def marked(row):
    return row["mark"] == GOOD
"""


@pytest.fixture(scope="module")
def author(tmp_path_factory, tiny_models):
    """A finished study whose plugin, model and one file of questions lie outside its folder."""
    home = tmp_path_factory.mktemp("home-of-the-author")
    (folder := home / "my study").mkdir()
    (home / "weakest.py").write_text(PLUGIN)
    (home / "scale.py").write_text("FACTOR = 2")
    (folder / "good.txt").write_text("good")
    (folder / "marked.py").write_text(LABEL)
    rows = [
        {"question": f"w{i} w{i + 9} confidential", "answer": "w1", "mark": ["good", "bad"][i % 2]}
        for i in range(24)
    ]
    (home / "faq.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    study = {
        "name": "mine",
        "models": [{"name": "tiny", "path": tiny_models["lm"], "dtype": "float32"}],
        "Datasets": str(home / "faq.jsonl"),
        "prompt": {"examples": 0},
        "sampling": {"samples": 0, "max_new_tokens": 4},
        "detectors": ["msp", {"name": "weakest", "path": "../weakest.py"}],
        "labels": [{"name": "marked", "path": "marked.py"}],
    }
    (folder / "study.yaml").write_text("# a confidential remark\n" + yaml.safe_dump(study))
    subprocess.run([sys.executable, "-m", "secondguess", "run"], cwd=folder, check=True)
    (folder / "results/mine/notes.csv").write_text("confidential")
    return folder


@pytest.fixture(scope="module")
def packed(author, tmp_path_factory):
    file = tmp_path_factory.mktemp("sent") / "artifact.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(author)
        assert main(["export", "--out", str(file), "--include", "good.txt"]) == 0
    return file


@pytest.fixture
def reviewer(packed, tmp_path, monkeypatch):
    shutil.unpack_archive(packed, tmp_path)
    monkeypatch.chdir(tmp_path / "artifact")


def test_it_holds_no_text_and_no_path(reviewer, author):
    for file in (file for file in Path().rglob("*") if file.is_file()):
        is_frame = file.suffix == ".parquet"
        content = store.read_frame(file).to_csv().encode() if is_frame else file.read_bytes()
        assert b"confidential" not in content, file
        assert str(author.parents[1]).encode() not in content, file
    assert {"weakest.py", "scale.py", "marked.py"} == {file.name for file in Path().rglob("*.py")}
    assert "dataset `faq`" in Path("README.md").read_text()
    assert "+" not in Path("pins.txt").read_text()


def test_it_rebuilds_the_authors_files_byte_for_byte(reviewer, author):
    shutil.rmtree("paper_figures")
    Path("results/mine/metrics.csv").unlink()
    assert main(["rebuild"]) == 0
    files = [f.relative_to(author) for f in author.glob("paper_figures/mine/*")]
    assert len(files) > 10
    for file in [*files, Path("results/mine/metrics.csv")]:
        assert file.read_bytes() == (author / file).read_bytes(), file


def test_the_check_finds_an_edited_table_and_leaves_it(reviewer, capsys):
    (table := Path("paper_figures/mine/table3.tex")).write_text("99.9")
    assert main(["rebuild", "--check"]) == 1
    assert [line.strip() for line in capsys.readouterr().err.splitlines()[1:-1]] == [str(table)]
    assert table.read_text() == "99.9"


def test_verify_asks_for_the_questions_and_then_finds_altered_scores(
    reviewer, author, tiny_models, capsys
):
    assert main(["verify"]) == 1
    study = yaml.safe_load(Path("study.yaml").read_text())
    questions, model = (Path(study[kind][0]["path"]) for kind in ("datasets", "models"))
    assert f"Put their file at {questions}" in capsys.readouterr().err
    shutil.copy(author.parent / "faq.jsonl", questions)
    assert main(["verify"]) == 1
    assert f"Put its folder at {model}" in capsys.readouterr().err
    model.parent.mkdir()
    model.symlink_to(tiny_models["lm"])
    scores = store.read_frame("results/mine/scores.parquet")
    scores.loc[scores["detector"] == "weakest", "score"] *= -1
    store.write_frame("results/mine/scores.parquet", scores)
    assert main(["verify", "--questions", "12"]) == 1
    shown = capsys.readouterr()
    assert [line.split()[-1] for line in shown.out.splitlines()[1:]] == [*["True"] * 3, "False"]
    assert "12 fresh answers of tiny to faq DO NOT agree" in shown.err


def test_edited_code_or_questions_stop_the_export(reviewer, author, capsys):
    rows = (author.parent / "faq.jsonl").read_text().replace("w9", "w8")
    Path("outside-1/faq.jsonl").write_text(rows)
    Path("outside-1/scale.py").write_text("FACTOR = 3")
    assert main(["export"]) == 1
    assert "since it ran (outside-1/weakest.py, the questions of faq)" in capsys.readouterr().err
    assert not Path("mine-artifact").exists()


def test_its_wheel_installs_the_library_with_its_workflow(reviewer, tmp_path):
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", WHEEL]
    subprocess.run([*command, "--target", tmp_path / "site"], check=True)
    for own, installed in (("src/secondguess", ""), ("workflow", "_workflow/workflow")):
        for file in (ROOT / own).rglob("*.[psj][ymi]*"):
            if "__pycache__" not in file.parts:
                copy = tmp_path / "site/secondguess" / installed / file.relative_to(ROOT / own)
                assert copy.read_bytes() == file.read_bytes()
    assert (tmp_path / "site/bin/secondguess").exists()
