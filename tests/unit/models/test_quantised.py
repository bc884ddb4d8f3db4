"""A quantised checkpoint gives its rounded weights' logits, or the message names what it needs."""

import json
import shutil

import pytest
import torch
import transformers as tf
from checkpoints import load, save_adapter, save_compressed
from safetensors.torch import load_file, save_file

from secondguess import Checker, UserError
from secondguess.config.specs import AdapterSpec, ModelSpec
from secondguess.models import checkpoints, hub
from secondguess.models.loading import load_model
from secondguess.pipeline.cost import Demand

TOKENS = torch.tensor([[5, 9, 14, 7, 30, 11]])


def spec_of(folder, **options):
    return ModelSpec(source=str(folder), fingerprint="a", device="cpu", **options)


@torch.no_grad()
def assert_same_logits(spec, reference, atol=1e-4):
    model = load_model(tf.AutoModelForCausalLM, spec, hub.download(spec)["revision"])
    torch.testing.assert_close(model(TOKENS).logits, reference(TOKENS).logits, atol=atol, rtol=0)


def mark(folder, **settings):
    file = folder / "config.json"
    config = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(config | {"quantization_config": settings}))


def test_packed_integers_run_in_the_sampler_and_under_an_adapter(tiny_models, tmp_path):
    rounded, folder = load(tiny_models["lm"]), tmp_path / "packed"
    save_compressed(rounded, folder)
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_models["lm"])
    tokenizer.save_pretrained(folder)
    assert hub.download(spec_of(folder))["parameters"] == rounded.num_parameters()

    settings = {"prompt": {"examples": 0}, "sampling": {"samples": 2, "max_new_tokens": 3}}
    [ours], [plain] = (
        Checker(*model, detectors="msp", **settings).ask("w4 w8")
        for model in ([{"name": str(folder), "dtype": "float32"}], [rounded, tokenizer])
    )
    assert (ours.samples, ours.scores) == (plain.samples, pytest.approx(plain.scores, abs=1e-4))

    reference = save_adapter(rounded, tmp_path / "lora")
    adapter = AdapterSpec(source=str(tmp_path / "lora"), fingerprint="b")
    assert_same_logits(spec_of(folder, adapter=adapter), reference)


def test_fp8_weights_are_scaled_back(tiny_models, tmp_path):
    shutil.copytree(tiny_models["lm"], tmp_path, dirs_exist_ok=True)
    rounded, weights = load(tiny_models["lm"]), load_file(f"{tiny_models['lm']}/model.safetensors")
    for name in [name for name in weights if "_proj" in name]:
        weights[name] = (weights[name] * 64).to(torch.float8_e4m3fn)
        weights[f"{name}_scale_inv"] = torch.full([n // 16 for n in weights[name].shape], 1 / 64)
        rounded.get_parameter(name).data = weights[name].float() / 64
    save_file(weights, tmp_path / "model.safetensors")
    mark(tmp_path, quant_method="fp8", weight_block_size=[16, 16])
    assert_same_logits(spec_of(tmp_path), rounded)

    mark(tmp_path, quant_method="a-new-fp8")
    with pytest.raises(UserError, match="with a-new-fp8, which transformers cannot read"):
        assert_same_logits(spec_of(tmp_path), rounded)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_mxfp4_experts_are_unpacked(tmp_path, dtype):
    shape = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 8, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 4}
    torch.manual_seed(0)
    tf.GptOssForCausalLM(tf.GptOssConfig(vocab_size=48, **shape)).save_pretrained(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    rounded = load(tmp_path / "a", dtype=getattr(torch, dtype))
    weights = load_file(tmp_path / "a/model.safetensors")
    values = torch.tensor([sign * v for sign in (1, -1) for v in (0, 0.5, 1, 1.5, 2, 3, 4, 6)])
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        codes = torch.randint(16, weights.pop(name).mT.shape)  # (experts, outputs, 32 inputs)
        weights[f"{name}_blocks"] = (codes[..., ::2] + 16 * codes[..., 1::2]).byte()[:, :, None]
        weights[f"{name}_scales"] = torch.full((*codes.shape[:2], 1), 127 - 3).byte()
        rounded.get_parameter(name).data.copy_(values[codes].mT / 2**3)
    save_file(weights, tmp_path / "b/model.safetensors")
    mark(tmp_path / "b", quant_method="mxfp4")
    spec = spec_of(tmp_path / "b", dtype=dtype)
    assert hub.download(spec) == {"revision": "a", "parameters": rounded.num_parameters()}
    assert_same_logits(spec, rounded, 1e-4 if dtype == "float32" else 0.01)


@pytest.mark.parametrize(
    ("settings", "packages"),
    [
        ({"load_in_4bit": True}, "bitsandbytes"),
        ({"quant_method": "awq"}, "gptqmodel"),
        ({"quant_method": "gptq"}, "gptqmodel optimum"),
        ({"quant_method": "compressed-tensors"}, "compressed-tensors"),
    ],
)
def test_a_missing_package_is_named(tmp_path, monkeypatch, settings, packages):
    monkeypatch.setattr(checkpoints, "find_spec", lambda _: None)
    mark(tmp_path, **settings)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(UserError, match=f"`pip install {packages}` .* study's `packages`"):
        hub.fetch_config(spec_of(tmp_path))


@pytest.mark.parametrize(
    ("settings", "dtype"),
    [({"load_in_4bit": True}, torch.uint8), ({"quant_method": "awq", "bits": 4}, torch.int32)],
)
def test_packed_weights_are_counted_whole_and_take_their_own_memory(tmp_path, settings, dtype):
    mark(tmp_path, **settings)
    packed = torch.zeros(500_000 // dtype.itemsize, dtype=dtype)
    save_file({"a.qweight": packed, "a.scales": torch.ones(9)}, tmp_path / "model.safetensors")
    size = hub.size_of(spec_of(tmp_path))
    assert (size.parameters, size.packed_bytes) == (10**6, pytest.approx(500_000, rel=0.01))


def test_a_70b_model_in_4_bits_fits_one_card_and_takes_as_long():
    model = ModelSpec(source="a", dtype="auto")
    whole, packed = Demand(model, 250, 1e6), Demand(model, 250, 1e6, packed_bytes=38 * 10**9)
    assert packed.gigabytes_per_gpu(70e9) < 48 < 140 < whole.gigabytes_per_gpu(70e9)
    assert packed.memory_mb(70e9) == 38_000 + 5_500
    assert packed.computing_seconds(70e9) == whole.computing_seconds(70e9)
