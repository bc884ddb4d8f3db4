"""Exactly the affected stage and what follows it runs again, and no answer is sampled twice."""

import os
import shutil
import signal
import time

import pytest
from conftest import QUESTIONS, ROOT, SCORES, Checkout, assert_same_scores

MODEL_RULES = {"sample_answers", "embed_answers", "compare_answers", "label_semantic"}
MODEL_RULES |= {"inspect_answers", "judge_answers"}
DETECTORS = ["msp", "aic", "se"]


@pytest.fixture(scope="module")
def whole_study(tmp_path_factory, tiny_models):
    finished = Checkout(tmp_path_factory.mktemp("whole"), tiny_models)
    finished.study |= {"detectors": DETECTORS, "shard_size": 6, "limit": 4}
    finished.run()
    return finished


def copy_of(finished, folder, models):
    """Elsewhere, with its times kept: moving a checkout must not rerun anything either."""
    copy = Checkout(folder, models)
    shutil.copytree(finished.folder, folder, dirs_exist_ok=True)
    copy.study = dict(finished.study)
    return copy


@pytest.fixture
def done(whole_study, tmp_path, tiny_models):
    return copy_of(whole_study, tmp_path, tiny_models)


@pytest.fixture
def scored(uninterrupted, tmp_path, tiny_models):
    return copy_of(uninterrupted, tmp_path, tiny_models)


def append(path, text="\n# edited\n"):
    path.write_text(path.read_text() + text)


def test_a_finished_study_has_nothing_to_do(done):
    assert done.planned() == {}


def test_a_new_detector_label_or_threshold_samples_nothing(done):
    assert done.planned(detectors=[*DETECTORS, "ppl-aic"])["score_detector"] == 1
    more = done.planned(detectors=[*DETECTORS, "ccp"], labels=["rouge", "semantic"])
    assert {rule: more[rule] for rule in MODEL_RULES & {*more}} == {
        "compare_answers": 1,
        "label_semantic": 1,
    }
    stricter = done.planned(labels=[{"name": "rouge", "threshold": 0.7}])
    assert {"collect_labels", "compute_auroc"} <= {*stricter}
    assert not {"label_rouge", "score_detector", *MODEL_RULES} & {*stricter}


def test_without_snakemakes_own_folder_a_change_still_gives_new_numbers(done):
    shutil.rmtree(done.folder / ".snakemake")
    assert done.planned() == {}
    assert done.frame("labels.parquet")["wrong"].any()
    done.run(
        "results/mine/metrics.csv", detectors=["msp"], labels=[{"name": "rouge", "threshold": 0}]
    )
    assert not done.frame("labels.parquet")["wrong"].any()
    assert {*done.frame("metrics.csv")["detector"]} == {"msp"}


def test_a_study_named_like_a_committed_one_keeps_none_of_its_files(done):
    results, figures = (done.folder / folder / "small" for folder in ("results", "paper_figures"))
    for folder in (results, figures):
        shutil.copytree(ROOT / folder.relative_to(done.folder), folder)
    (figures / "notes.tex").write_text("mine")
    done.run(name="small")
    assert done.frame("sweeps.parquet", "small").empty
    ours = {file.name for file in (done.folder / "paper_figures/mine").iterdir()}
    assert {file.name for file in figures.iterdir()} == ours | {"notes.tex"}


def test_editing_a_plot_only_renders(done):
    append(done.folder / "src/secondguess/report/style.py")
    planned = {*done.planned()}
    assert "render_figure" in planned
    assert {rule for rule in planned if not rule.startswith("render")} <= {
        "all",
        "record_provenance",
    }


def test_editing_a_detector_scores_again(done):
    append(done.folder / "src/secondguess/detectors/spectral.py")
    planned = {*done.planned()}
    assert {"score_detector", "compute_auroc", "render_tables"} <= planned
    assert not {"label_rouge", *MODEL_RULES} & planned


def test_touching_reinstalling_or_another_environment_runs_no_model(done, tiny_models, tmp_path):
    moved = shutil.copytree(tiny_models["lm"], tmp_path / "moved", copy_function=shutil.copy)
    append(done.folder / "envs/model.yaml")
    append(done.folder / "workflow/scripts/sample_answers.py")
    # Upstream files last, so that every input is newer than its output.
    for file in sorted(
        done.folder.rglob("*"), key=lambda p: ("signals" not in str(p), "questions" in str(p))
    ):
        if file.is_file() and ".snakemake" not in file.parts:
            os.utime(file)
    model = done.study["models"][0] | {"path": str(moved), "batch_size": 3, "device": "cpu"}
    assert not MODEL_RULES & {*done.planned(models=[model])}


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"sampling": {"samples": 4, "max_new_tokens": 4, "temperature": 0.9}}]
)
def test_another_sampling_setting_samples_again(done, change):
    assert {"sample_answers", "compare_answers", "score_detector"} <= {*done.planned(**change)}


def test_another_study_shares_the_generations_and_with_the_same_detectors_the_scores(done):
    planned = {*done.planned(name="other", detectors=DETECTORS[::-1])}
    assert "render_report" in planned
    assert not {"score_detector", "label_rouge", *MODEL_RULES} & planned
    assert not MODEL_RULES & {*done.planned(name="other", detectors=["se"])}


@pytest.mark.parametrize(
    ("stage", "rule"), [("generation", "sample_answers"), ("signals", "compare_answers")]
)
def test_work_that_is_deleted_with_the_signatures_is_made_again(done, stage, rule):
    for folder in (stage, "signatures"):
        shutil.rmtree(done.folder / "results/work" / folder)
    assert {rule, "compare_answers", "score_detector", "render_tables"} <= {*done.planned()}


def test_committed_files_never_leave_nothing_to_do(done):
    for ignored in (".snakemake", "results/work"):
        shutil.rmtree(done.folder / ignored)
    for ignored in ("answers.parquet", "report.html"):
        (done.folder / "results/mine" / ignored).unlink()
    everything = {"sample_answers", "compare_answers", "collect_scores", "collect_labels"}
    assert everything | {"compute_auroc", "render_tables"} <= {*done.planned()}


def test_another_shard_size_reuses_every_row(scored, uninterrupted):
    output = scored.run(SCORES, shard_size=5)
    assert "5 of 5 questions are already done" in output
    assert "3 of 3 questions are already done" in output
    assert_same_scores(scored.frame("scores.parquet"), uninterrupted.frame("scores.parquet"))


def test_a_higher_limit_and_an_edited_question_sample_only_what_is_new(scored, uninterrupted):
    assert scored.planned(SCORES, limit=10)["sample_answers"] == 1
    scored.write_questions([QUESTIONS[0] | {"question": "w30 w31"}, *QUESTIONS[1:]])
    assert "7 of 10 questions are already done" in scored.run(SCORES, limit=10, shard_size=10)
    before, after = (
        c.frame("scores.parquet").set_index(["id", "detector"]) for c in (uninterrupted, scored)
    )
    changed = (after.loc[before.index, "score"] - before["score"]).abs() > 0
    assert {id_ for id_, _ in changed[changed].index} == {"q0"}


def test_a_truncated_shard_is_named_and_only_it_is_sampled_again(scored, uninterrupted):
    first, second = scored.shards()
    second.write_bytes(second.read_bytes()[:-100])
    kept = first.stat().st_mtime_ns
    output = scored.run(SCORES, "--forcerun", "score_detector", fails=True)
    assert (
        f"{second.relative_to(scored.folder)} is damaged or incomplete. Delete that file" in output
    )
    second.unlink()
    scored.run(SCORES)
    assert first.stat().st_mtime_ns == kept
    assert_same_scores(scored.frame("scores.parquet"), uninterrupted.frame("scores.parquet"))


def test_after_kill_9_finished_shards_stay_and_the_result_is_the_same(checkout, uninterrupted):
    process = checkout.start(SCORES, "--resources", "mem_mb=1")  # one model job at a time
    started = 0
    for line in process.stdout:
        started += "localrule sample_answers" in line or line.startswith("rule sample_answers")
        if started == 2:
            break
    time.sleep(1)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    [finished] = checkout.shards()
    kept = finished.stat().st_mtime_ns

    assert "--unlock" in checkout.run(SCORES, fails=True)
    checkout.run("--unlock")
    checkout.run(SCORES, "--rerun-incomplete")
    assert finished.stat().st_mtime_ns == kept
    assert_same_scores(checkout.frame("scores.parquet"), uninterrupted.frame("scores.parquet"))


def test_one_job_computes_a_models_signals_and_keeps_those_that_exist(scored):
    def signals():
        return {shard: shard.stat().st_mtime_ns for shard in scored.shards("signals")}

    assert scored.planned(SCORES, detectors=["se", "ccp"])["compare_answers"] == 1
    scored.run(SCORES, detectors=["se", "ccp"])
    before, scores = signals(), scored.frame("scores.parquet")
    assert len(before) == 4
    assert "compare_answers" not in scored.planned(SCORES, detectors=["ccp"])

    lost = min(before)
    lost.unlink()
    del before[lost]
    scored.run(SCORES, detectors=["se", "ccp", "degmat"])
    assert before.items() < signals().items()
    assert len(signals()) == 6
    lost.unlink()
    scored.run(SCORES, "--forcerun", "score_detector", detectors=["se", "ccp"])
    assert_same_scores(scored.frame("scores.parquet"), scores)
