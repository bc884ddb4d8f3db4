"""Tiny models in folders, and a way to run the workflow on them as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml
from cluster import PROGRAMS, running_cluster
from warm_jobs import warm_jobs

collect_ignore_glob = ["support/*/sitecustomize.py"]
ROOT = Path(__file__).parents[1]
BARE_PATH = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}  # without conda, jobs run in this environment
PRETEND_GPUS = {"PYTHONPATH": str(ROOT / "tests/support/in_jobs")}
QUESTIONS = [
    {"id": f"q{i}", "question": f"w{i} w{i + 9} " + "w3 " * (i % 4), "answer": f"w{i + 1}"}
    for i in range(12)
]


def need(*programs, root=False):
    """Skip on a user's machine that lacks an outside component. In CI, fail."""
    missing = [name for name in programs if not shutil.which(name)]
    _lacking(missing + ["root"] * (root and os.geteuid() != 0))


def need_tagger():
    _lacking([] if find_spec("en_core_web_sm") else ["`make tagger`"])


def need_llama():
    _lacking([] if (ROOT / ".venv/llama/model.gguf").exists() else ["`tests/llama.sh`"])


def _lacking(missing):
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")


@pytest.fixture(scope="session", autouse=True)
def forked_jobs(request):
    """Spare the workflow's jobs their imports, unless only unit tests or the conda test run."""
    tests = (item for item in request.session.items if not item.get_closest_marker("conda"))
    if not any(item.path.parent.name in ("workflow", "system") for item in tests):
        yield
        return
    with warm_jobs() as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    import tiny

    folder = tmp_path_factory.mktemp("models")
    words = ["true", "false", "0", "1", "00", "01", "000", "001"]  # for verdicts and statements
    tokenizer = tiny.word_tokenizer([*(f"w{i}" for i in range(tiny.VOCABULARY - 12)), *words])
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} [SEP] {% endfor %}"
    generator = tiny.language_model("llama")
    generator.generation_config.eos_token_id = [0, 1, 2, 3]
    models = {
        "lm": generator,
        "nli": tiny.classifier("deberta"),
        "similarity": tiny.classifier("roberta", ["score"]),
        "embedding": tiny.classifier("roberta").base_model,
    }
    for name, model in models.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return {name: str(folder / name) for name in models}


@pytest.fixture(scope="module")
def processor():
    import tiny

    return tiny.image_processor()


@pytest.fixture(scope="session")
def repositories(tmp_path_factory):
    """What a stand-in Hub serves."""
    from hub_datasets import write_datasets
    from hub_models import write_models

    folder = tmp_path_factory.mktemp("hub")
    write_models(folder / "models")
    write_datasets(folder / "datasets")
    return folder


def _cluster():
    need(*PROGRAMS, root=True)
    with running_cluster() as running:
        running.env["PATH"] = f"{running.folder / 'bin'}{os.pathsep}{BARE_PATH['PATH']}"
        yield running


cluster = pytest.fixture(_cluster, name="cluster")
shared_cluster = pytest.fixture(_cluster, scope="module", name="shared_cluster")


class Checkout:
    """A copy of the workflow with a small study, `study.yaml`."""

    def __init__(self, folder, models):
        self.folder = folder
        self.snakemake = Path(sys.executable).with_name("snakemake")
        for name in ("src", "workflow", "envs", "config", "slurm", "profiles"):
            shutil.copytree(ROOT / name, folder / name, dirs_exist_ok=True)
        shutil.copy2(ROOT / "Snakefile", folder)
        self.write_questions(QUESTIONS)
        self.study = {
            "name": "mine",
            "models": [{"name": "tiny", "path": models["lm"], "dtype": "float32"}],
            "datasets": [{"name": "faq", "path": "faq.jsonl"}],
            "limit": 8,
            "shard_size": 4,
            "prompt": {"examples": 0},
            "sampling": {"samples": 4, "max_new_tokens": 4},
            "helpers": {role: models[role] for role in ("nli", "similarity", "embedding")},
            "detectors": ["msp", "aic"],
            "labels": ["rouge"],
        }

    def write_questions(self, rows):
        (self.folder / "faq.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def start(self, *words, prefix=(), env=None, default_study=False, **changes):
        (self.folder / "study.yaml").write_text(yaml.safe_dump(self.study | changes))
        command = [*prefix, self.snakemake, *words]
        command += [] if "--cores" in words else ["--cores", "all"]
        command += [] if default_study else ["--configfile", "study.yaml"]
        clean = {key: value for key, value in os.environ.items() if "SECONDGUESS" not in key}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=clean | (env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *words, fails=False, **options):
        process = self.start(*words, **options)
        output = process.communicate(timeout=2700)[0]
        assert bool(process.returncode) == fails, output
        return output

    def planned(self, *words, **options):
        """How many jobs of each rule a run would start."""
        stats = re.findall(
            r"^(\w+) +(\d+)$", self.run(*words, "--dry-run", **options), re.MULTILINE
        )
        return {rule: int(count) for rule, count in stats if rule != "total"}

    def shards(self, stage="generation"):
        return sorted((self.folder / "results/work" / stage).glob("*/*/*.parquet"))

    def frame(self, name, study="mine"):
        from secondguess.storage import store

        return store.read_frame(self.folder / "results" / study / name)


@pytest.fixture
def checkout(tmp_path, tiny_models):
    return Checkout(tmp_path, tiny_models)


SCORES = "results/mine/scores.parquet"


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory, tiny_models):
    """A finished local run of `Checkout`'s study, up to its scores."""
    finished = Checkout(tmp_path_factory.mktemp("uninterrupted"), tiny_models)
    finished.run(SCORES)
    return finished


def assert_same_scores(found, expected):
    import pandas as pd

    pd.testing.assert_frame_equal(found, expected, atol=1e-4, rtol=1e-4)
