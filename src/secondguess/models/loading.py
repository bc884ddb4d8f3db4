"""Load downloaded models onto the hardware."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from tokenizers.processors import TemplateProcessing

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.models import hardware
from secondguess.models.hub import locate
from secondguess.models.packing import pack_linear_layers
from secondguess.records import Floats

# On a GPU, transformers would fetch kernels from the Hub, which fails in an offline job.
_OWN_KERNELS = {"use_kernels": False}


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence transformers, and then restore its settings, since they may be a user's own."""
    logs = transformers.logging
    verbosity, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    if bars:
        logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(verbosity)
        if bars:
            logs.enable_progress_bar()


def _too_large(spec: ModelSpec) -> UserError:
    return UserError(
        f"{spec.source} does not fit on {spec.gpus} GPU(s). Raise its `gpus`, choose a larger "
        "card, or use `dtype: bfloat16` (on a V100, `float16`)."
    )


def missing_package(spec: ModelSpec, error: ImportError) -> UserError:
    return UserError(
        f"{spec.source} needs a package that is not installed: {first_line(error)}\nInstall it "
        "where the model jobs run. With conda, add it to envs/model.yaml."
    )


def _from_pretrained(
    load: Callable[..., Any], spec: ModelSpec, revision: str, **options: Any
) -> Any:
    try:
        with _quietly():
            return load(locate(spec, revision), trust_remote_code=spec.trust_remote_code, **options)
    except torch.OutOfMemoryError:
        raise _too_large(spec) from None
    except ImportError as error:
        raise missing_package(spec, error) from None
    except (OSError, ValueError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(
                f"{spec.source} needs Python code of its own, which could do anything on this "
                "machine. If you trust it, set `trust_remote_code: true` in its entry of `models`."
            ) from None
        raise UserError(
            f"Could not load {spec.source}: {first_line(error)}\nCheck that it is the "
            "right kind of model for its place in the study, and that its files are whole."
        ) from None


def load_config(spec: ModelSpec, revision: str) -> Any:
    return _from_pretrained(transformers.AutoConfig.from_pretrained, spec, revision)


def load_tokenizer(spec: ModelSpec, revision: str) -> Any:
    tokenizer = _from_pretrained(transformers.AutoTokenizer.from_pretrained, spec, revision)
    if isinstance(tokenizer, transformers.DebertaTokenizer):
        _separate_pairs_once(tokenizer)
    return tokenizer


def load_processor(spec: ModelSpec, revision: str) -> Any:
    return _from_pretrained(transformers.AutoProcessor.from_pretrained, spec, revision)


def _separate_pairs_once(tokenizer: Any) -> None:
    """Write one [SEP] between texts, as DeBERTa v1 was trained with. transformers writes two."""
    start, end = tokenizer.cls_token, tokenizer.sep_token
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{start}:0 $A:0 {end}:0",
        pair=f"{start}:0 $A:0 {end}:0 $B:1 {end}:1",
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )


def load_model(auto_class: Any, spec: ModelSpec, revision: str) -> Any:
    device = hardware.pick_device(spec.device)
    spread = device.type == "cuda" and spec.gpus > 1
    model, report = _from_pretrained(
        auto_class.from_pretrained,
        spec,
        revision,
        dtype=hardware.pick_dtype(spec.dtype, device),
        device_map="balanced" if spread else device,
        output_loading_info=True,
        **_OWN_KERNELS,
    )
    if report["missing_keys"]:  # transformers fills them with random numbers
        raise UserError(
            f"{spec.source} has no weights for {min(report['missing_keys'])}, so it is not a "
            f"trained {type(model).__name__}. Name another model in that place of the study."
        )
    if any(weight.device.type != device.type for weight in model.parameters()):
        raise _too_large(spec)  # what the GPUs do not hold, transformers leaves on the processor
    pack_linear_layers(model)
    return model.eval()


class Embedder:
    """An embedder runs a sentence encoder in float32, once for each distinct text."""

    def __init__(self, spec: ModelSpec, revision: str) -> None:
        from sentence_transformers import SentenceTransformer  # slow to import

        device = str(hardware.pick_device(spec.device))
        self.model = _from_pretrained(
            SentenceTransformer, spec, revision, device=device, model_kwargs=dict(_OWN_KERNELS)
        ).float()
        self.texts_embedded = 0

    def _lengths(self, texts: list[str]) -> list[int]:
        """Count the texts' tokens. Static embeddings have another tokenizer, and never pad."""
        tokenizer = getattr(self.model, "tokenizer", None)
        if not texts or not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
            return [1 + len(text.split()) for text in texts]
        return [max(len(ids), 1) for ids in tokenizer(texts, truncation=True)["input_ids"]]

    def __call__(self, texts: list[str]) -> Floats:
        distinct = [*dict.fromkeys(texts)]
        self.texts_embedded += len(distinct)

        def run(batch: Sequence[int]) -> list[Floats]:
            own = [distinct[index] for index in batch]
            return [*self.model.encode(own, batch_size=len(own), show_progress_bar=False)]

        # The library would sort by characters, which leaves short texts with much padding.
        lengths = self._lengths(distinct)
        at_once = 16384 if self.model.device.type == "cuda" else 1024
        vectors = {distinct[i]: row for i, row in hardware.in_token_batches(lengths, at_once, run)}
        return np.array([vectors[text] for text in texts])
