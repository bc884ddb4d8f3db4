"""A model with an adapter computes what PEFT does, or is refused."""

import json
import shutil

import peft
import pytest
import tiny
import torch
import transformers as tf
from checkpoints import load, save_adapter
from peft import LoraConfig
from safetensors.torch import load_file, save_file

from secondguess import Checker, UserError
from secondguess.config.specs import AdapterSpec, ModelSpec
from secondguess.models import checkpoints, hub
from secondguess.models.loading import load_model, load_tokenizer
from secondguess.pipeline.work import record_of

TOKENS = torch.tensor([[5, 9, 14, 7, 30, 11]])
LAYERS = {"target_modules": ["q_proj", "down_proj"]}
ENDS = ["embed_tokens", "lm_head"]
# Each kind, and whether it is merged in float32.
KINDS = {
    "lora": (LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM"), True),
    "dora": (LoraConfig(**LAYERS, use_dora=True, use_rslora=True), True),
    "saved ends": (LoraConfig(**LAYERS, modules_to_save=ENDS), True),
    "tied output": (LoraConfig(target_modules=["lm_head"]), False),
    "tied input": (LoraConfig(target_modules=["embed_tokens"]), False),
    "tokens": (LoraConfig(**LAYERS, trainable_token_indices=[5, 9]), False),
    "adalora": (peft.AdaLoraConfig(**LAYERS, total_step=1), False),
    "ia3": (peft.IA3Config(**LAYERS, feedforward_modules=["down_proj"]), False),
    "loha": (peft.LoHaConfig(**LAYERS), False),
    "lokr": (peft.LoKrConfig(**LAYERS), False),
    "oft": (peft.OFTConfig(**LAYERS, oft_block_size=8), False),
    "vera": (peft.VeraConfig(**LAYERS, r=8), False),
    "norms": (peft.LNTuningConfig(target_modules=["input_layernorm"]), False),
}


@pytest.fixture(scope="module")
def base(tmp_path_factory, tiny_models):
    folder, config = tmp_path_factory.mktemp("base"), tiny.CONFIGS["llama"]()
    config.tie_word_embeddings, config.num_hidden_layers = True, 2
    torch.manual_seed(0)
    tf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tf.AutoTokenizer.from_pretrained(tiny_models["lm"]).save_pretrained(folder)
    return str(folder)


def spec_of(base, folder=None, **options):
    adapter = folder and AdapterSpec(source=str(folder), fingerprint="b")
    return ModelSpec(source=str(base), fingerprint="a", adapter=adapter, device="cpu", **options)


def loaded(*folders, auto_class=tf.AutoModelForCausalLM, **options):
    spec = spec_of(*folders, **options)
    return load_model(auto_class, spec, hub.download(spec)["revision"])


@torch.no_grad()
def logits(model, **inputs):
    return model(input_ids=TOKENS, **inputs).logits


def test_every_kind_that_is_accepted_is_tested():
    assert {config.peft_type for config, _ in KINDS.values()} == {*checkpoints.ADAPTER_TYPES}


@pytest.mark.parametrize("kind", KINDS)
def test_an_adapter_gives_pefts_logits(base, tmp_path, kind):
    config, is_merged = KINDS[kind]
    expected = logits(save_adapter(load(base), tmp_path, config))
    model = loaded(base, tmp_path)
    assert type(model) is tf.LlamaForCausalLM
    assert hasattr(model, "peft_config") != is_merged
    torch.testing.assert_close(logits(model), expected, atol=1e-4, rtol=0)
    assert (expected - logits(load(base))).abs().max() > 0.01


def test_in_16_bits_the_sampler_runs_the_adapter_unrounded(base, tmp_path):
    reference = save_adapter(load(base, dtype=torch.bfloat16), tmp_path)
    assert torch.equal(logits(loaded(base, tmp_path, dtype="bfloat16")), logits(reference))
    settings = {"prompt": {"examples": 0}, "sampling": {"samples": 2, "max_new_tokens": 3}}
    entry = {"name": base, "adapter": str(tmp_path), "dtype": "bfloat16", "device": "cpu"}
    ours, theirs = (
        Checker(*model, detectors=["msp", "rauq"], **settings).ask("w4 w8")
        for model in ([entry], [reference, tf.AutoTokenizer.from_pretrained(base)])
    )
    assert ours == theirs


def test_an_encoder_decoder_takes_an_adapter(tmp_path):
    config = tf.T5Config(vocab_size=48, d_model=16, d_kv=4, d_ff=16, num_layers=1, num_heads=2)
    model = tf.T5ForConditionalGeneration(config)
    model.save_pretrained(tmp_path / "t5")
    reference = save_adapter(model, tmp_path / "lora", LoraConfig(task_type="SEQ_2_SEQ_LM"))
    found = loaded(tmp_path / "t5", tmp_path / "lora", auto_class=tf.AutoModelForSeq2SeqLM)
    pair = (logits(one, decoder_input_ids=TOKENS) for one in (found, reference))
    torch.testing.assert_close(*pair, atol=1e-4, rtol=0)


@pytest.mark.parametrize("trained", ["whole", "text part"])
def test_a_vision_language_model_takes_an_adapter_of_either(tmp_path, trained):
    model = tiny.language_model("gemma3-multimodal")
    model.save_pretrained(tmp_path / "base")
    if trained == "text part":
        text = tiny.language_model("gemma3")
        text.model, text.lm_head = model.model.language_model, model.lm_head
        model = text
    expected = logits(save_adapter(model, tmp_path / "lora", LoraConfig(**LAYERS)))
    found = loaded(tmp_path / "base", tmp_path / "lora", auto_class=tf.AutoModelForImageTextToText)
    torch.testing.assert_close(logits(found), expected, atol=1e-4, rtol=0)


def test_added_tokens_come_with_their_embeddings_or_are_refused(base, tmp_path):
    def grown():
        model = load(base)
        model.resize_token_embeddings(tiny.VOCABULARY + 2, mean_resizing=False)
        return model

    expected = logits(save_adapter(grown(), tmp_path, LoraConfig(modules_to_save=ENDS)))
    torch.testing.assert_close(logits(loaded(base, tmp_path)), expected, atol=1e-4, rtol=0)
    save_adapter(
        grown(), tmp_path, LoraConfig(modules_to_save=ENDS[:1]), save_embedding_layers=False
    )
    with pytest.raises(UserError, match="save the adapter with its input and output embeddings"):
        loaded(base, tmp_path)


def test_an_adapters_own_vocabulary_template_and_end_of_turn_are_used(base, tmp_path):
    save_adapter(load(base), tmp_path)
    spec, usual = spec_of(base, tmp_path), tf.AutoTokenizer.from_pretrained(base)
    assert load_tokenizer(spec, "a+b").get_vocab() == usual.get_vocab()
    tiny.word_tokenizer(["new"]).save_pretrained(tmp_path)
    tokenizer = load_tokenizer(spec, "a+b")
    assert (tokenizer.get_vocab()["new"], tokenizer.chat_template) == (4, usual.chat_template)
    (tmp_path / "tokenizer.json").unlink()
    (tmp_path / "chat_template.jinja").write_text("its own")
    tokenizer = load_tokenizer(spec, "a+b")
    assert (tokenizer.get_vocab(), tokenizer.chat_template) == (usual.get_vocab(), "its own")
    tf.GenerationConfig(eos_token_id=17).save_pretrained(tmp_path)
    assert loaded(base, tmp_path).generation_config.eos_token_id == 17


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weights: {key.replace("layers", "blocks"): w for key, w in weights.items()},
        lambda weights: {key: w for key, w in weights.items() if ".1." not in key},
        lambda weights: weights | {k.replace(".1.", ".2."): w.clone() for k, w in weights.items()},
        lambda weights: {key: w.repeat(2, 2) for key, w in weights.items()},
    ],
    ids=["other names", "fewer layers", "more layers", "wider"],
)
def test_weights_that_do_not_fit_are_an_error(base, tmp_path, spoil):
    save_adapter(load(base), tmp_path)
    file = tmp_path / "adapter_model.safetensors"
    save_file(spoil({key: weight.clone() for key, weight in load_file(file).items()}), file)
    with pytest.raises(UserError, match=f"does not fit .*\nIt names {base} as its base"):
        loaded(base, tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "is PREFIX_TUNING, which the sampler cannot run exactly"),
        ({"peft_type": "LORA", "alora_invocation_tokens": [4]}, "with `alora_invocation_tokens`"),
        ({"peft_type": "LORA", "task_type": "SEQ_CLS"}, "is for SEQ_CLS"),
        ({"peft_type": "LORA"}, "needs peft. Run `pip install peft`"),
    ],
)
def test_a_config_alone_refuses_an_adapter(base, tmp_path, monkeypatch, config, message):
    monkeypatch.setattr(checkpoints, "find_spec", lambda _: None)
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    (tmp_path / "adapter_model.safetensors").touch()
    with pytest.raises(UserError, match=message):
        hub.fetch_config(spec_of(base, tmp_path))


def test_an_adapter_named_as_a_model_gives_the_entry_to_write(base, tmp_path):
    save_adapter(load(base), tmp_path)
    with pytest.raises(UserError, match="is a PEFT adapter") as refusal:
        Checker(tmp_path)
    entry = json.loads(str(refusal.value).partition("write: ")[2])
    assert entry == {"name": tmp_path.name, "path": base, "adapter": str(tmp_path)}


def test_an_adapter_beside_whole_weights_is_applied_only_when_named(base, tmp_path, caplog):
    shutil.copytree(base, tmp_path, dirs_exist_ok=True)
    expected = logits(save_adapter(load(base), tmp_path))
    torch.testing.assert_close(logits(loaded(tmp_path)), logits(load(base)), atol=1e-4, rtol=0)
    assert "also holds an adapter" in caplog.text
    torch.testing.assert_close(logits(loaded(tmp_path, tmp_path)), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"endpoint": "http://127.0.0.1:1"}, "a server loads its own adapters"),
        ({"answers": "said"}, "Name its base in `path`"),
        ({"adapter": None, "adapter_revision": "v1"}, "goes with `adapter`"),
        ({"adapter": "no/such/folder"}, "neither a folder nor a Hub id"),
        ({"adapter": "."}, "has no adapter_config.json with weights"),
    ],
)
def test_a_misplaced_adapter_says_what_to_do(base, tmp_path, monkeypatch, entry, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        Checker({"name": base, "adapter": "owner/lora"} | entry)


def test_an_adapters_content_or_revision_is_in_the_key_and_its_place_is_not():
    def record(**adapter):
        return record_of(ModelSpec(source="owner/base", adapter=adapter or None))

    hub_ones = [record(source="o/a"), record(source="o/b"), record(source="o/a", revision="v2")]
    folders = [record(source="here", fingerprint="1"), record(source="here", fingerprint="2")]
    assert len({record(), *hub_ones, *folders}) == 6
    assert record(source="there", fingerprint="1") == folders[0]
