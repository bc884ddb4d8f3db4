"""The paper's and the tutorial's own configs, from the downloads to the last table."""

import json
import subprocess

import pytest
import transformers as tf
import yaml
from conftest import ROOT, Checkout, need, need_tagger
from hub_server import serving

from secondguess.detectors.catalog import GROUPS
from secondguess.records import Generation
from secondguess.storage import store
from secondguess.tasks.qa import QA

LIMIT = 16
SMALLER = ["--config", f"limit={LIMIT}", "sampling={max_new_tokens: 4}"]
RULES = "sample_answers inspect_answers compare_answers embed_answers label_semantic judge_answers"
SIDE_BY_SIDE = ["--set-threads", *(f"{rule}=1" for rule in RULES.split())]

pytestmark = pytest.mark.rehearsal


class Rehearsal:
    def __init__(self, preset, folder, repositories, tiny_models):
        self.config = yaml.safe_load((ROOT / f"config/{preset}.yaml").read_text())
        self.checkout = Checkout(folder, tiny_models)
        chosen = [] if preset == "config" else ["--configfile", f"config/{preset}.yaml"]
        with serving(repositories, folder / "cache") as hub:
            self.checkout.run(*chosen, *SMALLER, *SIDE_BY_SIDE, env=hub.env, default_study=True)
        self.fetched = hub.sent

    def frame(self, name):
        return self.checkout.frame(name, self.config["name"])

    def generations(self, model):
        name = model.partition("/")[2]
        shards = [path for path in self.checkout.shards() if path.parts[-3].startswith(f"{name}_")]
        return [*store.read_records(Generation, shards)]


@pytest.fixture(scope="module")
def paper(tmp_path_factory, repositories, tiny_models):
    return Rehearsal("config", tmp_path_factory.mktemp("paper"), repositories, tiny_models)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, repositories, tiny_models):
    need_tagger()
    return Rehearsal("tutorial", tmp_path_factory.mktemp("tutorial"), repositories, tiny_models)


@pytest.mark.parametrize(
    ("study", "detectors", "tables"),
    [
        ("paper", 15, ["table3", "table4", "published", "claims"]),
        ("tutorial", len(GROUPS["papers"]), ["tutorial", "prr", "tutorial_published"]),
    ],
)
def test_every_cell_is_scored_and_the_tables_compile(request, study, detectors, tables):
    run = request.getfixturevalue(study)
    scores = run.frame("scores.parquet")
    cells = len(run.config["models"]) * len(run.config["datasets"])
    assert len(scores) == cells * detectors * LIMIT
    defined = scores["score"].notna().groupby([scores["detector"], scores["model"]]).mean()
    assert defined.drop("verbalized", errors="ignore").min() > 0.5  # random models state no number
    assert 0.05 < run.frame("labels.parquet").query("label == 'rouge'")["wrong"].mean() < 0.95

    need("pdflatex")
    folder = run.checkout.folder / "paper_figures" / study
    assert {file.stem for file in folder.glob("*.tex")} >= set(tables)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    latex = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert latex.returncode == 0, latex.stdout


@pytest.mark.parametrize("study", ["paper", "tutorial"])
def test_all_comes_from_the_hub_and_no_weights_twice(request, study):
    run = request.getfixturevalue(study)
    record = json.loads((run.checkout.folder / f"results/{study}/provenance.json").read_text())
    assert all(data["source"].startswith("the Hub: ") for data in record["data"].values())
    assert {*run.config["models"]} < record["models"].keys()
    spare = [name for name in run.fetched if name.endswith((".bin", ".pth", ".onnx"))]
    assert spare == ["microsoft/deberta-large-mnli/pytorch_model.bin"]


def test_the_papers_cells_stand_beside_ours(paper):
    published = paper.frame("published.csv")
    assert {*published.dropna(subset="value")["model"]} == {*published["model"]}
    assert {*paper.frame("sweeps.parquet")["axis"]} == {"samples", "layers", "temperature", "top_k"}


def test_the_prompts_are_the_chat_templates(paper, repositories):
    for model in paper.config["models"]:
        tokenizer = tf.AutoTokenizer.from_pretrained(repositories / "models" / model)
        generations = paper.generations(model)
        assert len(generations) >= 3 * LIMIT
        for found in generations:
            turns = [
                {"role": "system", "content": QA.instruction},
                {"role": "user", "content": f"Question: {found.question}."},
            ]
            expected = tokenizer.apply_chat_template(turns, add_generation_prompt=True)
            assert found.prompt.tolist() == expected["input_ids"]


def test_a_base_model_of_the_tutorial_starts_once_and_keeps_its_full_stop(tutorial, repositories):
    for model in tutorial.config["models"]:
        tokenizer = tf.AutoTokenizer.from_pretrained(repositories / "models" / model)
        for found in tutorial.generations(model):
            text = tokenizer.decode(found.prompt, skip_special_tokens=True)
            assert found.prompt.tolist() == tokenizer.encode(text)
            assert found.prompt[0] == tokenizer.bos_token_id
    texts = [a.text for g in tutorial.generations("meta-llama/Llama-3.1-8B") for a in g.answers]
    assert any(text.endswith(".") for text in texts)
    assert not any("\n" in text for text in texts)
