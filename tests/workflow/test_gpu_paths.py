"""Every stage that runs on a GPU gives the processor's result on one pretend card and on two."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from architectures import build
from builders import GENERAL_SIGNALS
from pretend_gpus import pretend_gpus
from stages import assert_close, compute_signal, sample_shard
from test_training import EACH, SMALL, rows
from torch.profiler import ProfilerActivity, profile
from transformers import AutoModelForCausalLM

from secondguess import Checker
from secondguess.backends.transformers import tree
from secondguess.backends.transformers.logits import Decoding
from secondguess.claims.splitting import split
from secondguess.config import Prompt, Sampling
from secondguess.config.specs import DetectorSpec, GenerationSpec, LabelSpec, ModelSpec, SplitSpec
from secondguess.detectors.supervised.fitting import Estimator
from secondguess.errors import UserError
from secondguess.labels.stage import load_judge
from secondguess.models.hardware import pick_device
from secondguess.models.loading import load_model
from secondguess.records import Features, Generation, Question
from secondguess.runtime.gpus import HELD_GPUS
from secondguess.signals import signal
from secondguess.signals.registry import SIGNALS
from secondguess.storage import store

ASKED = [Question(f"q{i}", f"w{i} w{i + 9} " + "w3 " * i, [f"w{i + 1}"]) for i in range(4)]
LONG_ANSWER = " ".join(f"w{i}" for i in range(20))  # it is read in one pass
QUESTIONS = {
    "several": ASKED,
    "one": ASKED[:1],  # all of its prompt but one token is the shared prefix
    "given": [replace(ASKED[0], answer="w5 w6"), replace(ASKED[1], answer="w7", samples=["w8"])],
    "given alone": [replace(ASKED[0], answer=LONG_ANSWER, samples=[])],
}
one_and_two = pytest.mark.parametrize("count", [1, 2])


@pytest.fixture(scope="module", params=["llama", "gemma3-multimodal"])
def folder(request, tmp_path_factory, tiny_models):
    """Gemma's last layer shares the first one's weights, which puts it on the first card."""
    path = shutil.copytree(tiny_models["lm"], tmp_path_factory.mktemp("gpu") / request.param)
    config = tiny.CONFIGS[request.param]()
    config.tie_word_embeddings = request.param != "llama"
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(path)
    return path


def spec_of(folder, count=0):
    device = "auto" if count else "cpu"
    return ModelSpec(source=str(folder), fingerprint="x", device=device, gpus=count or 1)


def sampled(path, model, questions=ASKED):
    sampling = Sampling(samples=4, temperature=1, max_new_tokens=5)
    spec = GenerationSpec(model=model, prompt=Prompt(examples=1), sampling=sampling, seed=0)
    sample_shard(path / "questions/0-4.parquet", questions, spec, "x")
    return [*store.read_records(Generation, [path / "questions/0-4.parquet"])]


def test_the_guard_refuses_what_cuda_refuses():
    with pretend_gpus(2):
        first, second = (torch.ones(2, 1, 1, device=f"cuda:{index}") for index in range(2))
        for fault in (
            lambda: first + second,
            lambda: first + torch.ones(2),
            lambda: first[torch.zeros(1, dtype=torch.long, device="cuda:1")],
            lambda: first[0].numpy(),
            lambda: first @ first,
        ):
            with pytest.raises((RuntimeError, TypeError)):
                fault()
        assert (first + second.to(first.device)).cpu().numpy().sum() == 4


@one_and_two
@pytest.mark.parametrize("questions", QUESTIONS)
def test_sampling_and_teacher_forcing(tmp_path, folder, count, questions):
    expected = sampled(tmp_path / "cpu", spec_of(folder), QUESTIONS[questions])
    with pretend_gpus(count) as gpus:
        found = sampled(tmp_path / "gpu", spec_of(folder, count), QUESTIONS[questions])
    assert gpus.used == {*range(count)}
    assert_close(found, expected)
    assert {one.decoder for one in found} == {"pooled"}  # A fault would make it take another path.


@one_and_two
@pytest.mark.parametrize("name", ["bloom", "bart"])
def test_the_general_path(tmp_path, tiny_models, count, name):
    folder = shutil.copytree(tiny_models["lm"], tmp_path / name)
    build(name).save_pretrained(folder)
    expected = sampled(tmp_path / "cpu", spec_of(folder))
    with pretend_gpus(count):
        found = sampled(tmp_path / "gpu", spec_of(folder, count))
    assert {one.decoder for one in found} == {"cached"}
    assert_close(found, expected)
    assert_same_signal(tmp_path, "inspection", folder, {}, count)


def signal_on(path, generations, signal, generator, helpers, count):
    def helper_of(role):
        return spec_of(helpers[role], min(count, 1))

    path /= f"{count}/questions/0-4.parquet"
    settings = {"examples": 1, "parts": [*Features.__dataclass_fields__]}
    compute_signal(path, generations, signal, spec_of(generator, count), helper_of, **settings)
    return [*store.read_records(SIGNALS[signal].record, [path])]


def assert_same_signal(path, signal, generator, helpers, count):
    words = SplitSpec(unit="word", language="en")
    asked = [replace(question, answer=f"w20 {question.text}") for question in ASKED]
    generations = [
        replace(found, claims=split(words, asked[0], found, {}).matched)
        for found in sampled(path / "cpu", spec_of(generator), asked)
    ]
    expected = signal_on(path, generations, signal, generator, helpers, 0)
    with pretend_gpus(count) as gpus:
        found = signal_on(path, generations, signal, generator, helpers, count)
    assert gpus.used == {*range(count)}
    assert_close(found, expected)


def signals_of(*roles):
    return [name for name in GENERAL_SIGNALS if SIGNALS[name].role in roles]


@one_and_two
@pytest.mark.parametrize("signal", signals_of("generator"))
def test_inspection(tmp_path, folder, count, signal):
    assert_same_signal(tmp_path, signal, folder, {}, count)


@pytest.mark.parametrize("signal", signals_of("nli", "similarity", "embedding"))
def test_helpers(tmp_path, tiny_models, signal):
    assert_same_signal(tmp_path, signal, tiny_models["lm"], tiny_models, 1)


@pytest.mark.parametrize(
    ("method", "role", "count"),
    [("semantic", "embedding", 1), ("nli", "nli", 1), ("judge", "lm", 1), ("judge", "lm", 2)],
)
def test_judges(tmp_path, tiny_models, method, role, count):
    path = shutil.copytree(tiny_models[role], tmp_path / role)
    words = (path / "tokenizer.json").read_text()
    (path / "tokenizer.json").write_text(words.replace('"00"', '"yes"').replace('"01"', '"no"'))

    def qualities(count):
        judge = load_judge(LabelSpec(method=method, model=spec_of(path, count)), "x")
        return [*judge(["w20", "w21 w22", "w23", "w24"], ASKED)]

    expected = qualities(0)
    with pretend_gpus(count) as gpus:
        np.testing.assert_allclose(qualities(count), expected, atol=1e-4)
    assert gpus.used == {*range(count)}


@pytest.mark.parametrize(("name", "of_claims"), EACH)
def test_training(name, of_claims):
    data = rows(of_claims, count=40)
    spec = DetectorSpec(
        method=name, options=SMALL.get(name, {}), level="claim" if of_claims else "answer"
    )

    def scores(device):
        estimator = Estimator(spec, device=device)
        examples = data.examples(estimator)
        return estimator.predict(estimator.fit(data.training_set(examples)), examples)

    expected = scores("cpu")
    with pretend_gpus(1) as gpus:
        np.testing.assert_allclose(scores("auto"), expected, atol=1e-3)
    assert bool(gpus.used) == (name in {"saplma", "mind", "factoscope", "sheeps", "uhead"})


@one_and_two
def test_checker(tiny_models, count):
    def scores(**placing):
        model = {"name": tiny_models["lm"], "dtype": "float32", **placing}
        settings = {"sampling": {"max_new_tokens": 4}, "helpers": {"nli": tiny_models["nli"]}}
        detectors = ["msp", "aic", "se", "rauq", mine]
        [result] = Checker(model, detectors=detectors, **settings).ask("w1 w2")
        return result.scores

    @signal
    def again(answers, ask, teacher_force):
        replies = ask([answer.follow_up("w3") for answer in answers], max_new_tokens=2)
        return [reading.logprobs.sum() for reading in teacher_force(replies)]

    def mine(hidden_states, again):
        return hidden_states[-1, 2].mean() + again

    expected = scores(device="cpu")
    with pretend_gpus(count):
        assert scores(gpus=count) == pytest.approx(expected, abs=1e-3)


def test_what_two_cards_do_not_hold_is_not_left_on_the_processor(tiny_models, monkeypatch):
    # It would set aside a gigabyte, and these cards hold 64 kB.
    monkeypatch.setattr("transformers.modeling_utils.caching_allocator_warmup", lambda *_: None)
    with pretend_gpus(2, gigabytes=6e-5), pytest.raises(UserError, match="does not fit on 2 GPU"):
        load_model(AutoModelForCausalLM, spec_of(tiny_models["lm"], 2), "x")


@pytest.fixture
def old_driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'Tesla V100-SXM2-32GB, 535.54.03'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(torch.version, "cuda", "13.0")


def test_a_job_that_holds_a_gpu_never_falls_back(old_driver, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert pick_device().type == "cpu"
    with pytest.raises(UserError, match="sees no GPU"):
        pick_device("cuda")
    monkeypatch.setenv(HELD_GPUS, "2")
    with pytest.raises(UserError, match="V100.*driver 535.54.03.\n.*driver 580.*cu126"):
        pick_device()
    with pretend_gpus(1), pytest.raises(UserError, match="only 1 of the job's 2 GPUs"):
        pick_device()


def test_a_card_without_kernels_is_refused(old_driver, monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    with pretend_gpus(1):
        assert (pick_device().type, pick_device("cpu").type) == ("cuda", "cpu")
        monkeypatch.setattr(torch, "ones", no_kernel)
        with pytest.raises(UserError, match="cannot compute.*no kernel image.*V100"):
            pick_device()


@pytest.mark.parametrize("top_k", [0, 5])
def test_picking_takes_bounded_memory_however_many_rows_there_are(monkeypatch, top_k):
    config, budget = tiny.CONFIGS["llama"](), 2**25
    config.vocab_size = 20_000
    monkeypatch.setattr(tree, "_PICKING_BYTES", budget, raising=False)
    decoding, peaks = Decoding(0, 1, top_k, 0.9, 1.2, 1, 0), []
    pick = tree.TreeSampler._pick

    def measured(*given):
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
            picks = pick(*given)
        events = [e for e in record.profiler.kineto_results.events() if e.name() == "[memory]"]
        peaks.append(np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]))
        return picks

    monkeypatch.setattr(tree.TreeSampler, "_pick", measured)
    with pretend_gpus(1):
        sampler = tree.TreeSampler(
            AutoModelForCausalLM.from_config(config).to("cuda"), decoding, []
        )
        assert len([*sampler.grow([[i] for i in range(200)], [*map(str, range(200))])]) == 200
    assert budget / 4 < max(map(max, peaks)) <= budget
