"""A checker may be called from several threads, and loads no model that it can do without."""

import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import transformers

from secondguess import Checker
from secondguess.models import loading

SHORT = {"prompt": {"examples": 0}, "sampling": {"samples": 2, "max_new_tokens": 4}}


@pytest.fixture
def loaded(tiny_models):
    kinds = transformers.AutoModelForCausalLM, transformers.AutoTokenizer
    return [kind.from_pretrained(tiny_models["lm"]) for kind in kinds]


def test_threads_on_checkers_that_share_a_model_get_one_threads_results(loaded):
    model, tokenizer = loaded
    checkers = [Checker(model.train(), tokenizer, detectors=[d], **SHORT) for d in ("lne", "rauq")]
    before = model.config._attn_implementation

    def ask(number):
        return repr(checkers[number % 2].ask(f"w{number}"))

    expected, interval = [*map(ask, range(9))], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert [*pool.map(ask, range(9))] == expected
    finally:
        sys.setswitchinterval(interval)
    assert (model.config._attn_implementation, model.training) == (before, True)


def test_given_texts_load_no_model_until_it_must_write(tiny_models, monkeypatch):
    sources, load = [], loading.load_model

    def noting(kind, spec, *rest, **options):
        sources.append(spec.source)
        return load(kind, spec, *rest, **options)

    monkeypatch.setattr(loading, "load_model", noting)
    checker = Checker(tiny_models["lm"], detectors=["lexical-similarity"], **SHORT)
    given = {"question": "w1", "answer": "w2 w3", "samples": ["w2 w3", "w2 w4"]}
    [alone] = checker.ask(given)
    assert sources == []
    beside, _ = checker.ask([given, "w5"])
    assert sources == [tiny_models["lm"]]
    assert alone == beside


def test_a_processor_may_stand_for_the_tokenizer(loaded):
    model, tokenizer = loaded
    processor = SimpleNamespace(tokenizer=tokenizer, image_processor=None)
    engine = Checker(model, processor, thinking=False, chat_template_kwargs={"a": 1})._engine
    toolkit = engine._answerer.toolkit
    assert (toolkit.processor, toolkit.tokenizer) == (processor, tokenizer)
    assert (engine.spec.model.thinking, engine.spec.model.chat_template_kwargs) == (False, {"a": 1})
