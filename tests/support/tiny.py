"""Tiny random-weight models. This file needs only torch and transformers."""

import tokenizers
import torch
import transformers as tf
from huggingface_hub import snapshot_download

VOCABULARY = 48
STOPS = (1, 2, 3)
_SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.25,  # large enough that attention and positions matter
}
CONFIGS = {
    "llama": lambda: tf.LlamaConfig(**_SHAPE),
    "qwen2": lambda: tf.Qwen2Config(**_SHAPE),
    "gemma3": lambda: tf.Gemma3TextConfig(
        **_SHAPE,
        head_dim=8,
        sliding_window=5,
        query_pre_attn_scalar=12,
        tie_word_embeddings=False,
        layer_types=["sliding_attention", "full_attention"] * 2,
    ),
    # Gemma 3 from 4B up, whose checkpoints carry a vision tower.
    "gemma3-multimodal": lambda: tf.Gemma3Config(
        text_config=CONFIGS["gemma3"](),
        vision_config={
            **{"hidden_size": 8, "intermediate_size": 8, "image_size": 8, "patch_size": 4},
            **{"num_hidden_layers": 1, "num_attention_heads": 1},
        },
        mm_tokens_per_image=4,
        tie_word_embeddings=False,
    ),
    "gemma2": lambda: tf.Gemma2Config(
        **_SHAPE,
        head_dim=8,
        sliding_window=5,
        query_pre_attn_scalar=8,
        attn_logit_softcapping=2.0,
        tie_word_embeddings=False,
    ),
    "mistral": lambda: tf.MistralConfig(**_SHAPE, sliding_window=5),
    "gpt2": lambda: tf.GPT2Config(
        vocab_size=VOCABULARY,
        n_embd=32,
        n_layer=4,
        n_head=4,
        initializer_range=0.25,
        tie_word_embeddings=False,
        scale_attn_by_inverse_layer_idx=True,
        bos_token_id=0,
        eos_token_id=1,
    ),
}


def language_model(name, device="cpu"):
    torch.manual_seed(0)
    model = tf.AutoModelForCausalLM.from_config(CONFIGS[name](), attn_implementation="eager")
    return model.to(device).eval()


def word_tokenizer(words):
    """One token for each word, with BERT's special tokens."""
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    vocabulary = {word: i for i, word in enumerate([*specials, *words])}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="[UNK]"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B [SEP]",
        special_tokens=[("[CLS]", 2), ("[SEP]", 3)],
    )
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token="[PAD]",
        unk_token="[UNK]",
        model_max_length=60,
        model_input_names=["input_ids", "attention_mask"],
    )


_ENCODER = {
    **{key: value for key, value in _SHAPE.items() if key != "num_key_value_heads"},
    "num_hidden_layers": 2,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
}
_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}
# The architectures of deberta-large-mnli, nli-deberta-v3-small, the two RoBERTas and MiniLM.
ENCODERS = {
    "deberta": lambda: tf.DebertaConfig(**_ENCODER, **_RELATIVE),
    "deberta-v3": lambda: tf.DebertaV2Config(
        **_ENCODER, **_RELATIVE, position_buckets=16, share_att_key=True, norm_rel_ebd="layer_norm"
    ),
    "roberta": lambda: tf.RobertaConfig(**_ENCODER),
    "bert": lambda: tf.BertConfig(**_ENCODER),
}


def classifier(name, labels=("CONTRADICTION", "ENTAILMENT", "NEUTRAL"), device="cpu"):
    config = ENCODERS[name]()
    config.id2label = dict(enumerate(labels))
    torch.manual_seed(0)
    return tf.AutoModelForSequenceClassification.from_config(config).to(device).eval()


def image_processor():
    """Return SmolVLM's processor, for images of 32 pixels that take four tokens."""
    files = ["*.json", "*.txt"]
    folder = snapshot_download("HuggingFaceTB/SmolVLM-256M-Instruct", allow_patterns=files)
    small = {"max_image_size": {"longest_edge": 32}, "size": {"longest_edge": 32}}
    return tf.AutoProcessor.from_pretrained(folder, image_seq_len=4, **small)
