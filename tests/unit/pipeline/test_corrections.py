"""Work that the first release got wrong is computed again, and all other work is reused."""

import json
import shutil
from pathlib import Path

import pytest
from stages import sample_shard
from transformers import AutoModelForCausalLM, AutoTokenizer

from secondguess.backends.transformers import sampler
from secondguess.config.specs import ModelSpec
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.work import record_of
from secondguess.records import Generation, Question
from secondguess.storage import store
from secondguess.storage.fingerprints import folder_fingerprint
from secondguess.storage.shards import write_verdict

BASE, CHAT = "meta-llama/Llama-3.1-8B", "meta-llama/Llama-3.1-8B-Instruct"
ASKED = [Question(str(number), f"river {number}?", ["stone"]) for number in range(30)]


@pytest.fixture
def study(tmp_path, monkeypatch, repositories):
    monkeypatch.chdir(tmp_path)
    rows = (json.dumps({"id": q.id, "question": q.text, "answer": "stone"}) for q in ASKED)
    Path("faq.jsonl").write_text("\n".join(rows))

    def made(model, nli="microsoft/deberta-large-mnli"):
        nli = str(repositories / "models" / nli)
        return {
            "name": "mine",
            "models": [{"name": str(repositories / "models" / model), "dtype": "float32"}],
            "datasets": ["faq.jsonl"],
            "sampling": {"samples": 2, "max_new_tokens": 3},
            "helpers": {"nli": nli},
            "detectors": ["msp", "se", "verbalized", "p-true"],
            "labels": [{"name": "nli", "model": nli}],
        }

    return made


def sample(plan):
    [run] = plan.answer_runs
    spec = plan.runs[run]
    sample_shard(run.shards[0], ASKED, spec, spec.model.fingerprint)
    return [*store.read_records(Generation, run.shards)]


def sample_as_released(plan, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(sampler, "ends_text_with_newline", lambda token: False)
        found = sample(plan)
    for verdict in Path().rglob("*.verdict.json"):
        verdict.unlink()
    return found


def test_only_the_questions_whose_answers_lost_text_are_sampled_again(study, monkeypatch, caplog):
    config = study(BASE)
    tokenizer = AutoTokenizer.from_pretrained(source := config["models"][0]["name"])
    model, [stop] = AutoModelForCausalLM.from_pretrained(source), tokenizer.encode(".\n")[1:]
    model.get_output_embeddings().weight.data[stop] *= 3  # so that some answers end with it
    for part in (model, tokenizer):
        part.save_pretrained("base")
    config["models"][0]["name"] = "./base"
    old = sample_as_released(before := plan_study(config), monkeypatch)
    whole = sum(all(answer.stop_token != stop for answer in found.answers) for found in old)
    assert 0 < whole < len(ASKED)

    after = plan_study(config)
    assert after.answer_runs[0].shards != before.answer_runs[0].shards
    scores = [plan.scores[plan.answer_runs[0]]["msp"].path for plan in (before, after)]
    assert scores[0] != scores[1]
    with caplog.at_level("INFO"):
        new = sample(after)
    assert f"{whole} of {len(ASKED)} questions are already done" in caplog.text
    for then, now in zip(old, new, strict=True):
        for first, second in zip(then.answers, now.answers, strict=True):
            assert second.text == (first.text + "." * (first.stop_token == stop)).strip()
    assert plan_study(config).answer_runs == after.answer_runs


def test_a_chat_models_answers_and_new_ones_keep_their_key(study, monkeypatch):
    sample_as_released(chat := plan_study(study(CHAT)), monkeypatch)
    sample(base := plan_study(study(BASE)))
    assert (plan_study(study(CHAT)).answer_runs, plan_study(study(BASE)).answer_runs) == (
        chat.answer_runs,
        base.answer_runs,
    )


def outputs_of(plan):
    found = {shard.spec.signal: Path(path) for path, shard in plan.signals.items()}
    [label] = (path for path, job in plan.jobs.items() if job.rule == "judge_answers")
    return found | {"label": Path(label)}


@pytest.mark.parametrize(
    ("model", "nli", "wrong"),
    [
        (CHAT, "microsoft/deberta-large-mnli", {"clusters", "label"}),
        (CHAT, "cross-encoder/nli-deberta-v3-large", set()),
        (BASE, "cross-encoder/nli-deberta-v3-large", {"statement"}),
    ],
)
def test_which_signals_and_labels_are_computed_again(study, model, nli, wrong):
    def changed():
        return {
            name
            for name, path in outputs_of(plan_study(study(model, nli))).items()
            if not path.exists()
        }

    before = outputs_of(plan_study(study(model, nli)))
    for path in before.values():
        store.write_records(path, [])
    assert changed() == wrong

    shutil.rmtree("results")
    for name, path in before.items():  # as this release stores them
        write_verdict(path if name == "label" else path.parents[1], is_wrong=False)
        store.write_records(path, [])
    assert changed() == set()


@pytest.mark.parametrize("stored_by_release", [False, True])
def test_editing_a_models_own_code_samples_anew(study, stored_by_release):
    config = study(CHAT)
    folder = shutil.copytree(config["models"][0]["name"], Path("own"))
    (folder / "modeling.py").write_text("SCALE = 1\n")
    config["models"] = [{"name": "./own", "trust_remote_code": True}]
    released = ModelSpec(
        source="own", fingerprint=folder_fingerprint(folder), trust_remote_code=True
    )
    if stored_by_release:
        store.write_json(record_of(released), {"revision": released.fingerprint})
    before = plan_study(config)
    assert (record_of(released) in before.downloads) == stored_by_release
    assert plan_study(config).answer_runs == before.answer_runs
    (folder / "modeling.py").write_text("SCALE = 2\n")
    assert plan_study(config).answer_runs != before.answer_runs
