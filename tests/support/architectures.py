"""Any architecture of transformers with tiny random weights, and a slow check of the sampler on it.

Windows and length limits are `LIMIT` tokens. That is beyond the trial that chooses a model's
reader, as a real model's are, and within some of the prompts.
"""

import dataclasses

import numpy as np
import torch
import transformers as tf

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.tree import TreeSampler
from secondguess.models.architectures import generating_class

VOCABULARY, LIMIT, LARGEST = 64, 18, 30_000_000
DECODING = Decoding(3, 1.0, 5, 1.0, 1.0, max_new_tokens=4, seed=0)
_random = np.random.default_rng(0)
# One ends below the limit, one crosses it, and two start beyond it.
PROMPTS = [[9, 8, 7, *_random.integers(10, 50, n).tolist()] for n in (3, 13, 23, 23)]

# By value, the keys that get it wherever a config has them.
_SIZES = {
    VOCABULARY: "vocab_size vocab_size_per_layer_input decoder_vocab_size",
    32: "hidden_size d_model n_embd word_embed_proj_dim embedding_size lru_width emb_dim",
    48: """intermediate_size ffn_dim intermediate_size_mlp d_ff encoder_ffn_dim decoder_ffn_dim
        ffn_hidden_size dense_intermediate_size prefix_dense_intermediate_size dff d_inner""",
    16: """moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size
        global_head_dim mamba_d_head expert_ffn_hidden_size moe_shared_expert_intermediate_size""",
    8: """head_dim d_kv d_head hidden_size_per_layer_input query_pre_attn_scalar linear_key_head_dim
        linear_value_head_dim mamba_chunk_size chunk_size""",
    4: """num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers
        num_decoder_layers num_attention_heads n_head n_heads num_heads encoder_attention_heads
        decoder_attention_heads rotary_dim num_experts num_local_experts n_routed_experts
        moe_num_experts laurel_rank linear_num_value_heads mamba_n_heads mamba_d_state""",
    2: "num_key_value_heads num_experts_per_tok moe_k moe_topk linear_num_key_heads eos_token_id",
    1: "n_group topk_group first_k_dense_replace bos_token_id decoder_start_token_id",
    0: "pad_token_id num_kv_shared_layers",
    LIMIT: "attention_chunk_size window_size floor_scale attention_window_size",
    0.2: "initializer_range init_std",  # large enough that attention and positions matter
}
_SMALL = {key: value for value, keys in _SIZES.items() for key in keys.split()}
_SMALL |= {"tie_word_embeddings": False, "is_decoder": True, "mamba_d_ssm": 64}
_LATENT = {"kv_lora_rank": 8, "q_lora_rank": 8, "qk_rope_head_dim": 4, "qk_nope_head_dim": 8}
_LATENT |= {"v_head_dim": 8, "num_key_value_heads": 4, "head_dim": 4}
_ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"] * 2}
_ROPE = {"rope_theta": 1e4, "original_max_position_embeddings": LIMIT}
_LONG = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [1.0, 2.0, 8.0, 30.0]}
_YARN = _ROPE | {"rope_type": "yarn", "factor": 8.0}
_WINDOW = {"sliding_window": LIMIT}
# What the default config leaves off, and real checkpoints turn on. A name starts with its type.
VARIANTS = {
    "phi3 LongRoPE": {"rope_parameters": _ROPE | _LONG, "original_max_position_embeddings": LIMIT},
    "phimoe LongRoPE": {
        "rope_parameters": _ROPE | _LONG | {"short_mscale": 1.1, "long_mscale": 1.3}
    },
    "qwen2 YaRN": {"rope_parameters": _YARN},
    "qwen2 window": _WINDOW | {"use_sliding_window": True, "max_window_layers": 2},
    **{f"{kind} window": _WINDOW for kind in ("phi3", "phimoe", "mixtral", "starcoder2")},
    "gemma4_text shared keys": _ALTERNATING | {"num_kv_shared_layers": 2},
    "granitemoehybrid attention": {"layer_types": ["attention"] * 4},
    "falcon ALiBi": {"alibi": True},
}
_NEEDED = {
    "gemma3_text": _ALTERNATING,
    "gemma3n_text": _ALTERNATING | {"activation_sparsity_pattern": [0.5, 0.0, 0.0, 0.0]},
    "gemma4_text": _ALTERNATING,
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2},
    "lfm2": {"layer_types": ["conv", "full_attention"] * 2},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"head_dim": 16, "n_groups": 1},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "bamba": {"attn_layer_indices": [1, 3]},
    "ministral3": {"rope_parameters": _YARN | {"llama_4_scaling_beta": 0.1}},
}


def config_of(name):
    kind = name.split()[0]
    default = tf.CONFIG_MAPPING[kind]()
    keys = {field.name for field in dataclasses.fields(default)} | {*default.attribute_map}
    wanted = _SMALL | (_LATENT if "kv_lora_rank" in keys else {})
    settings = {key: value for key, value in wanted.items() if key in keys}
    if default.is_encoder_decoder:
        settings |= {"is_decoder": False, "decoder_start_token_id": 1}
    if getattr(default, "sliding_window", None):
        settings |= _WINDOW
    for key in default.sub_configs:
        if (part := getattr(default, key, None)) is None:
            continue
        if key == "text_config":
            settings[key] = config_of(part.model_type)
        else:
            settings[key] = type(part)(**{k: v for k, v in _SMALL.items() if hasattr(part, k)})
    return type(default)(**settings | _NEEDED.get(kind, {}) | VARIANTS.get(name, {}))


def build(name):
    config = config_of(name)
    auto_class = getattr(tf, generating_class(config))
    with torch.device("meta"):
        if auto_class.from_config(config).num_parameters() > LARGEST:
            raise ValueError("it has a size that is not made small")
    torch.manual_seed(0)
    return auto_class.from_config(config, dtype=torch.float32).eval()


def runs_generate(model):
    tokens = torch.tensor(PROMPTS[2:3])
    mask = torch.ones_like(tokens)
    model.generate(input_ids=tokens, attention_mask=mask, max_new_tokens=3, do_sample=False)


def trees_of(model, decoding=DECODING):
    trees = TreeSampler(model, decoding, [2]).grow(PROMPTS, [*"abcd"])
    return sorted(trees, key=lambda tree: tree.index)


def _plain_logits(model, prompt, answer):
    """Return the logits that predict each token of the answer, and the one after it."""
    given = {"input_ids": [[*prompt, *answer]]}
    if model.config.is_encoder_decoder:
        start = model.generation_config.decoder_start_token_id
        given = {"input_ids": [prompt], "decoder_input_ids": [[start, *answer]]}
    given = {key: torch.tensor(value) for key, value in given.items()}
    mask = torch.ones_like(given["input_ids"])
    return model(**given, attention_mask=mask, use_cache=False).logits[0, -len(answer) - 1 :]


def _generated_logits(model, prompt, answer):
    tokens, forced = torch.tensor([prompt]), iter([*answer, 5])
    output = model.generate(
        input_ids=tokens,
        attention_mask=torch.ones_like(tokens),
        prefix_allowed_tokens_fn=lambda *_: [next(forced)],
        **{"max_new_tokens": len(answer) + 1, "do_sample": False, "num_beams": 1},
        **{"output_logits": True, "return_dict_in_generate": True},
    )
    return torch.cat(output.logits)


@torch.no_grad()
def largest_error(model, trees):
    """Compare each tree's first and last answer, at their first and last token.

    The reference is a plain pass over the tokens before. If those see later ones, it is `generate`.
    """
    if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")  # The fused attention leaves the cap out.
    alone, followed = (_plain_logits(model, PROMPTS[0], more)[0] for more in ([], [20, 21]))
    logits = _plain_logits if torch.allclose(alone, followed, atol=1e-4) else _generated_logits
    errors = []
    for prompt, tree in zip(PROMPTS, trees, strict=True):
        for leaf in (tree.leaves[0], tree.leaves[-1]):
            for step in {0, len(leaf.tokens) - 1} if leaf.tokens else ():
                expected = logits(model, prompt, leaf.tokens[:step])[-1].log_softmax(0)
                errors.append(abs(leaf.logprobs[step] - float(expected[leaf.tokens[step]])))
    return np.max(errors)
