"""Models download only the files that they need, and errors say what to do."""

import json

import httpx2
import pytest
import torch
from huggingface_hub import errors
from transformers import AutoModelForSequenceClassification

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError
from secondguess.models import hub
from secondguess.models.checkpoints import needed_files
from secondguess.models.loading import load_model, load_tokenizer


def test_one_copy_of_the_weights_is_fetched():
    wanted = ["config.json", "spm.model", "1_Pooling/config.json", "model-1-of-2.safetensors"]
    others = ["pytorch_model.bin", "consolidated.safetensors", "onnx/config.json", "original/a.pth"]
    assert needed_files(wanted + others) == wanted
    assert needed_files(["training_args.bin", "pytorch_model.bin"]) == ["pytorch_model.bin"]


def test_processors_vocabularies_and_shards_of_any_name_are_fetched():
    small = ["preprocessor_config.json", "chat_template.jinja", "spiece.model", "source.spm"]
    wanted = [*small, "model.safetensors.index.json", "layers-0.safetensors", "outside.safetensors"]
    others = ["consolidated-00001-of-00002.safetensors", "original/model.safetensors", "a.gguf"]
    assert needed_files(wanted + others) == wanted


def refuse_with(monkeypatch, error):
    def model_info(*_, **__):
        raise error

    monkeypatch.setattr(hub.HfApi, "model_info", model_info)


@pytest.mark.parametrize(
    ("kind", "status", "message"),
    [
        (errors.GatedRepoError, 403, "is gated. Accept its terms at .*owner/model.*hf auth login"),
        (errors.RepositoryNotFoundError, 404, "Check the spelling"),
        (errors.RevisionNotFoundError, 404, "Correct or remove `revision`"),
        (errors.HfHubHTTPError, 503, "Could not download .*\n.*network access"),
    ],
)
def test_a_refused_download_says_what_to_do(monkeypatch, kind, status, message):
    response = httpx2.Response(status, request=httpx2.Request("GET", "http://localhost"))
    refuse_with(monkeypatch, kind("refused", response=response))
    with pytest.raises(UserError, match=message):
        hub.download(ModelSpec(source="owner/model"))


def test_a_downloaded_model_is_found_again_without_the_network(monkeypatch):
    spec = ModelSpec(source="sentence-transformers/all-MiniLM-L6-v2")
    record = hub.download(spec)
    assert 22e6 < record["parameters"] < 23e6
    refuse_with(monkeypatch, httpx2.ConnectError(""))
    assert hub.download(spec) == record
    assert hub.locate(spec, record["revision"]).endswith(record["revision"])
    with pytest.raises(UserError, match="HF_HOME"):
        hub.locate(spec, "0" * 40)


def test_a_folder_without_weights_or_with_the_wrong_ones_is_refused(tmp_path, tiny_models):
    with pytest.raises(UserError, match="no config.json with weights"):
        hub.download(ModelSpec(source=str(tmp_path), fingerprint="x"))
    headless = ModelSpec(source=tiny_models["embedding"], fingerprint="x")
    with pytest.raises(UserError, match="has no weights for classifier"):
        load_model(AutoModelForSequenceClassification, headless, "x")


def test_a_bare_sentencepiece_vocabulary_names_its_packages(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    (tmp_path / "spiece.model").write_bytes(b"\n\x0e")
    with pytest.raises(UserError, match="sentencepiece and protobuf"):
        load_tokenizer(ModelSpec(source=str(tmp_path), fingerprint="x"), "x")


def test_debertas_pairs_have_one_separator_between_their_texts(tmp_path):
    vocabulary = {"[PAD]": 0, "[CLS]": 1, "[SEP]": 2, "[UNK]": 3, "a": 4, "b": 5, "[MASK]": 6}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    (tmp_path / "config.json").write_text('{"model_type": "deberta"}')
    tokenizer = load_tokenizer(ModelSpec(source=str(tmp_path), fingerprint="x"), "x")
    pair = tokenizer("a", "b")
    assert (pair["input_ids"], pair["token_type_ids"]) == ([1, 4, 2, 5, 2], [0, 0, 0, 1, 1])
    assert tokenizer("a")["input_ids"] == [1, 4, 2]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_pickles_parameters_are_counted_by_its_dtype(tmp_path, dtype):
    (tmp_path / "config.json").write_text("{}")
    torch.save({"weight": torch.zeros(10**6, dtype=dtype)}, tmp_path / "pytorch_model.bin")
    record = hub.download(ModelSpec(source=str(tmp_path), fingerprint="x"))
    assert record["parameters"] == pytest.approx(10**6, rel=0.01)
