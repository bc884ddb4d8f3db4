"""Downloading and loading: only the files needed, and an error that says what to do."""

import httpx2
import pytest
from huggingface_hub import errors
from transformers import AutoModelForSequenceClassification

from secondguess.errors import UserError
from secondguess.jobspec import ModelSpec
from secondguess.models import hub
from secondguess.models.loading import load_model


def test_one_copy_of_the_weights_is_fetched():
    wanted = ["config.json", "spm.model", "1_Pooling/config.json", "model-1-of-2.safetensors"]
    others = ["pytorch_model.bin", "consolidated.safetensors", "onnx/config.json", "original/a.pth"]
    assert hub.needed_files(wanted + others) == wanted
    assert hub.needed_files(["training_args.bin", "pytorch_model.bin"]) == ["pytorch_model.bin"]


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
