"""The paper's and the tutorial's models in their layouts on the Hub, with tiny random weights.

SECONDGUESS_MODEL_FILES may name a folder with the real configs of Llama-3.1-8B-Instruct,
Qwen2.5-7B-Instruct and gemma-3-4b-it, a folder each. Then those are used, with their chat templates
and with Qwen's vocab.json.gz and merges.txt.gz. Otherwise stand-ins are made here.
"""

import gzip
import json
import os
from pathlib import Path

import tokenizers
import torch
import transformers as tf
from hub_datasets import WORDS
from tokenizers import decoders, pre_tokenizers, processors

REAL = os.environ.get("SECONDGUESS_MODEL_FILES")
_TEXT = [" ".join([*WORDS, *WORDS]) + ".\n", "Question: true false True False 0.5 50%\n\nAnswer:"]
# As in Llama 3, a new line may share a token with the punctuation before it.
_WORD = r" ?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+"
_SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4}
_SHAPE |= {"num_attention_heads": 4, "initializer_range": 0.25}
_LLAMA_SPECIALS = "begin_of_text end_of_text start_header_id end_header_id eom_id eot_id".split()
_LLAMA_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content }}<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>\n\n"
)
_QWEN_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def _real(model, file):
    return json.loads(Path(REAL, model, file).read_bytes()) if REAL else None


def _write(folder, **files):
    """A key's last `_` stands for the dot."""
    for name, content in files.items():
        path = folder / ".".join(name.rsplit("_", 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def _byte_level(model):
    tokenizer = tokenizers.Tokenizer(model)
    split = pre_tokenizers.Split(tokenizers.Regex(_WORD), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _trained(tokenizer, **options):
    tokenizer.train_from_iterator(_TEXT, tokenizers.trainers.BpeTrainer(**options))
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [*map(tuple, model["merges"])]


def _small_vocabulary(specials=()):
    options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet(), "show_progress": False}
    return _trained(_byte_level(tokenizers.models.BPE()), special_tokens=[*specials], **options)


def _vocabulary(size):
    if not REAL:
        return _small_vocabulary()
    words, merges = (
        gzip.decompress(Path(REAL, "Qwen2.5-7B-Instruct", f"{name}.gz").read_bytes()).decode()
        for name in ("vocab.json", "merges.txt")
    )
    kept = {word: number for word, number in json.loads(words).items() if number < size}
    pairs = [tuple(line.split(" ")) for line in merges.splitlines() if line[:5] != "#vers"]
    return kept, [pair for pair in pairs if {*pair, "".join(pair)} <= kept.keys()]


def _write_vocabulary(folder, words, merges):
    lines = "".join(f"{first} {second}\n" for first, second in merges)
    _write(folder, vocab_json=words, merges_txt=f"#version: 0.2\n{lines}")


def _write_language_model(folder, config, ends, seed):
    """Its likely tokens are the datasets' words and its ends, so that some answers are right."""
    tokenizer = tf.AutoTokenizer.from_pretrained(folder, config=config)
    ends = [tokenizer.encode(end, add_special_tokens=False)[-1] for end in ends]
    config.get_text_config().vocab_size = max(len(tokenizer), config.get_text_config().vocab_size)
    torch.manual_seed(seed)
    model = tf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    words = tokenizer.encode(" " + " ".join(WORDS), add_special_tokens=False)
    with torch.no_grad():
        model.get_output_embeddings().weight *= 0.1
        model.get_output_embeddings().weight[words] *= 20
        model.get_output_embeddings().weight[ends] *= 10
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(folder, max_shard_size=20_000)


def _decoder_config(kind, model):
    given = _real(model, "config.json") or {"vocab_size": 8, "max_position_embeddings": 4096}
    return kind(**given | _SHAPE | {"num_key_value_heads": 2, "max_window_layers": 4})


def _llama(folder, is_chat):
    name = "Llama-3.1-8B-Instruct"
    settings = _real(name, "tokenizer_config.json") or {
        "added_tokens_decoder": {},
        "bos_token": "<|begin_of_text|>",
        "chat_template": _LLAMA_TEMPLATE,
        "tokenizer_class": "PreTrainedTokenizerFast",
    }
    added = [token["content"] for token in settings["added_tokens_decoder"].values()]
    core = _byte_level(tokenizers.models.BPE(*_vocabulary(128_000)))
    core.add_special_tokens(added or [f"<|{special}|>" for special in _LLAMA_SPECIALS])
    start = settings["bos_token"], core.token_to_id(settings["bos_token"])
    core.post_processor = processors.TemplateProcessing(f"{start[0]} $A", special_tokens=[start])
    settings["eos_token"] = "<|eot_id|>" if is_chat else "<|end_of_text|>"
    if not is_chat:
        del settings["chat_template"]
    _write(folder, tokenizer_json=core.to_str(), tokenizer_config_json=settings)
    _write(folder / "original", params_json={}, consolidated_pth="never fetched")
    ends = ["<|eot_id|>"] if is_chat else [".\n", "\n"]
    _write_language_model(folder, _decoder_config(tf.LlamaConfig, name), ends, seed=is_chat)


def _qwen(folder, seed):
    name, (words, merges) = "Qwen2.5-7B-Instruct", _vocabulary(151_643)
    specials = enumerate(["<|endoftext|>", "<|im_start|>", "<|im_end|>"], len(words))
    settings = _real(name, "tokenizer_config.json") or {
        "added_tokens_decoder": {n: {"content": text, "special": True} for n, text in specials},
        "chat_template": _QWEN_TEMPLATE,
        "eos_token": "<|im_end|>",
        "tokenizer_class": "Qwen2Tokenizer",
    }
    _write_vocabulary(folder, words, merges)
    _write(folder, tokenizer_config_json=settings)
    _write_language_model(folder, _decoder_config(tf.Qwen2Config, name), ["<|im_end|>"], seed)


def _gemma(folder):
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split("\n", "isolated"), pre_tokenizers.Metaspace(prepend_scheme="never")]
    )
    specials = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *(f"<0x{n:02X}>" for n in range(256))]
    words, merges = _trained(core, special_tokens=specials, show_progress=False)
    tf.GemmaTokenizer(vocab=words, merges=merges, add_bos_token=True).save_pretrained(folder)
    given = _real("gemma-3-4b-it", "config.json") or {"text_config": {}, "vision_config": {}}
    text = _SHAPE | {"num_hidden_layers": 6, "num_key_value_heads": 2, "head_dim": 8}
    given["text_config"] |= text | {"vocab_size": len(words), "sliding_window": 64}
    given["vision_config"] |= _SHAPE | {"num_hidden_layers": 1, "image_size": 28, "patch_size": 14}
    config = tf.Gemma3Config(**given | {"mm_tokens_per_image": 4, "eos_token_id": 1})
    _write_language_model(folder, config, ["\n"], seed=4)


def _encoder(auto_class, config, labels=()):
    if labels:
        config.id2label = dict(enumerate(labels))
    torch.manual_seed(0)
    return auto_class.from_config(config)


_RELATIVE = {"relative_attention": True, "pos_att_type": "c2p|p2c", "type_vocab_size": 0}
_RELATIVE |= {"position_biased_input": False, "pooler_hidden_size": 32}


def _deberta(folder):
    """Its weights are a pickle, and its tokenizer's config names no class."""
    words, merges = _small_vocabulary(["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"])
    _write_vocabulary(folder, words, merges)
    _write(folder, tokenizer_config_json={"do_lower_case": False}, bpe_encoder_bin="never fetched")
    config = tf.DebertaConfig(vocab_size=len(words), **_SHAPE, **_RELATIVE)
    labels = ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]
    model = _encoder(tf.AutoModelForSequenceClassification, config, labels)
    model.config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")


def _deberta_v3(folder):
    pieces = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]", "▁", *(f"▁{word}" for word in WORDS)]
    tf.DebertaV2Tokenizer(vocab=[(piece, -1.0) for piece in pieces]).save_pretrained(folder)
    config = tf.DebertaV2Config(vocab_size=len(pieces), position_buckets=256, **_SHAPE, **_RELATIVE)
    labels = ["contradiction", "entailment", "neutral"]
    _encoder(tf.AutoModelForSequenceClassification, config, labels).save_pretrained(folder)


def _roberta(folder, auto_class, labels=()):
    words, merges = _small_vocabulary(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    _write_vocabulary(folder, words, merges)
    _write(folder, tokenizer_config_json={"model_max_length": 512})
    _write(folder, pytorch_model_bin="never fetched")
    _write(folder / "onnx", model_onnx="never fetched")
    config = tf.RobertaConfig(vocab_size=len(words), max_position_embeddings=514, **_SHAPE)
    _encoder(auto_class, config, labels).save_pretrained(folder)


def _bert(folder, auto_class):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    _write(folder, vocab_txt="\n".join(words), tokenizer_config_json={"model_max_length": 512})
    _encoder(auto_class, tf.BertConfig(vocab_size=len(words), **_SHAPE)).save_pretrained(folder)


def _sentence_encoder(folder, write_encoder):
    write_encoder(folder, tf.AutoModel)
    modules = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    _write(folder, modules_json=modules, sentence_bert_config_json={"max_seq_length": 128})
    pooling = {"word_embedding_dimension": 32, "pooling_mode_mean_tokens": True}
    _write(folder / "1_Pooling", config_json=pooling)


def write_models(folder):
    _llama(folder / "meta-llama/Llama-3.1-8B-Instruct", is_chat=True)
    _llama(folder / "meta-llama/Llama-3.1-8B", is_chat=False)
    _qwen(folder / "Qwen/Qwen2.5-7B-Instruct", seed=2)
    _qwen(folder / "Qwen/Qwen2.5-14B-Instruct", seed=3)
    _gemma(folder / "google/gemma-3-12b-pt")
    _deberta(folder / "microsoft/deberta-large-mnli")
    _deberta_v3(folder / "cross-encoder/nli-deberta-v3-large")
    similarity = folder / "cross-encoder/stsb-roberta-large"
    _roberta(similarity, tf.AutoModelForSequenceClassification, ["LABEL_0"])
    _sentence_encoder(folder / "sentence-transformers/nli-roberta-large", _roberta)
    _sentence_encoder(folder / "sentence-transformers/all-MiniLM-L6-v2", _bert)
