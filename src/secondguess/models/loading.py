"""Load downloaded models onto the hardware."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError
from tokenizers.processors import TemplateProcessing

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.models import checkpoints, hardware
from secondguess.models.hub import locate, locate_adapter
from secondguess.models.packing import pack_linear_layers
from secondguess.models.quiet import quietly
from secondguess.records import Floats

# On a GPU, transformers would fetch kernels from the Hub, which fails in an offline job.
_OWN_KERNELS: dict[str, Any] = {"use_kernels": False}
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json", "vocab.txt")

log = logging.getLogger(__name__)


def _too_large(spec: ModelSpec) -> UserError:
    if hardware.pick_device(spec.device).type == "mps":
        return UserError(
            f"{spec.source} does not fit in the memory that MPS may use. Choose a smaller model "
            "or a 16-bit `dtype`, or set `device: cpu`."
        )
    return UserError(
        f"{spec.source} does not fit on {spec.gpus} GPU(s). Raise its `gpus`, choose a larger "
        "card, or use `dtype: bfloat16` (on a V100, `float16`)."
    )


@contextmanager
def _fitting(spec: ModelSpec) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if hardware.is_out_of_memory(error):
            raise _too_large(spec) from None
        raise


def missing_package(spec: ModelSpec, error: ImportError) -> UserError:
    return UserError(
        f"{spec.source} needs a package that is not installed: {first_line(error)}\nInstall it "
        "where the model jobs run. With conda, list it in the study's `packages`."
    )


def _from_pretrained(
    load: Callable[..., Any], spec: ModelSpec, revision: str, folder: str = "", **options: Any
) -> Any:
    """Load from the model's own folder, unless another is given."""
    folder = folder or locate(spec, revision)
    try:
        with quietly(), _fitting(spec):
            return load(folder, trust_remote_code=spec.trust_remote_code, **options)
    except ImportError as error:
        raise missing_package(spec, error) from None
    except (OSError, ValueError, SafetensorError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(
                f"{spec.source} needs Python code of its own, which could do anything on this "
                "machine. If you trust it, set `trust_remote_code: true` in its entry of `models`."
            ) from None
        if "tiktoken" in str(error) and any(Path(folder).glob("*.model")):  # its last resort
            lack = ImportError("sentencepiece and protobuf, since it has no tokenizer.json.")
            raise missing_package(spec, lack) from None
        raise UserError(
            f"Could not load {spec.title}: {first_line(error)}\nCheck that it is the "
            "right kind of model for its place in the study, and that its files are whole."
        ) from None


def load_config(spec: ModelSpec, revision: str) -> Any:
    config = _from_pretrained(transformers.AutoConfig.from_pretrained, spec, revision)
    if settings := checkpoints.quantisation_of(config.to_dict()):
        from transformers.quantizers.auto import AutoHfQuantizer

        method = settings["quant_method"]
        with quietly():
            is_known = method and AutoHfQuantizer.supports_quant_method(settings)
        if not is_known:  # transformers would read the weights and leave out their scales
            raise UserError(
                f"{spec.source} is quantised with {method or 'an unnamed method'}, which "
                "transformers cannot read. Name another copy of the model, or serve this one and "
                "name its `endpoint`."
            )
        if method in checkpoints.DEQUANTISED:
            config.quantization_config = {**settings, "dequantize": True}
    return config


def _adapter_with(spec: ModelSpec, revision: str, *files: str) -> str:
    """Return the folder of the model's adapter if it holds any of these files, or else ""."""
    folder = locate_adapter(spec, revision)
    return folder if folder and any(Path(folder, file).exists() for file in files) else ""


def _adapters_template(spec: ModelSpec, revision: str) -> Any:
    if folder := _adapter_with(spec, revision, "chat_template.jinja"):
        return Path(folder, "chat_template.jinja").read_text(encoding="utf-8")
    for file in ("tokenizer_config.json", "chat_template.json"):
        folder = _adapter_with(spec, revision, file)
        if folder and (found := checkpoints.read_settings(Path(folder, file)).get("chat_template")):
            return found if isinstance(found, str) else {t["name"]: t["template"] for t in found}
    return None


def load_tokenizer(spec: ModelSpec, revision: str) -> Any:
    """Load the model's tokenizer and chat template. An adapter's own replace either."""
    load = transformers.AutoTokenizer.from_pretrained
    tokenizer = _from_pretrained(load, spec, revision)
    template = _adapters_template(spec, revision) or tokenizer.chat_template
    if folder := _adapter_with(spec, revision, *_VOCABULARIES):
        config = load_config(spec, revision)
        tokenizer = _from_pretrained(load, spec, revision, folder, config=config)
    tokenizer.chat_template = template
    if isinstance(tokenizer, transformers.DebertaTokenizer):
        _separate_pairs_once(tokenizer)
    return tokenizer


def load_processor(spec: ModelSpec, revision: str) -> Any:
    """Load the model's processor. An adapter's own replaces it, or its tokenizer and template."""
    load = transformers.AutoProcessor.from_pretrained
    processor = _from_pretrained(load, spec, revision)
    template = _adapters_template(spec, revision) or getattr(processor, "chat_template", None)
    if folder := _adapter_with(spec, revision, "preprocessor_config.json", "processor_config.json"):
        processor = _from_pretrained(load, spec, revision, folder)
    elif _adapter_with(spec, revision, *_VOCABULARIES):
        processor.tokenizer = load_tokenizer(spec, revision)
    processor.chat_template = template
    return processor


def _separate_pairs_once(tokenizer: Any) -> None:
    """Write one [SEP] between texts, as DeBERTa v1 was trained with. transformers writes two."""
    start, end = tokenizer.cls_token, tokenizer.sep_token
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=f"{start}:0 $A:0 {end}:0",
        pair=f"{start}:0 $A:0 {end}:0 $B:1 {end}:1",
        special_tokens=[(start, tokenizer.cls_token_id), (end, tokenizer.sep_token_id)],
    )


def load_model(auto_class: Any, spec: ModelSpec, revision: str) -> Any:
    """Return transformers' own model, with any adapter inside it."""
    device = hardware.pick_device(spec.device)
    spread = device.type == "cuda" and spec.gpus > 1
    config, options = load_config(spec, revision), _without_stray_adapter(spec, revision)
    if is_quantised := bool(checkpoints.quantisation_of(config.to_dict())):
        options["config"] = config
    model, report = _from_pretrained(
        auto_class.from_pretrained,
        spec,
        revision,
        dtype=hardware.pick_dtype(spec.dtype, device),
        device_map="balanced" if spread else device,
        output_loading_info=True,
        **_OWN_KERNELS,
        **options,
    )
    if report["missing_keys"]:  # transformers fills them with random numbers
        raise UserError(
            f"{spec.source} has no weights for {min(report['missing_keys'])}, so it is not a "
            f"trained {type(model).__name__}. Name another model in that place of the study."
        )
    if any(weight.device.type != device.type for weight in model.parameters()):
        raise _too_large(spec)  # what the GPUs do not hold, transformers leaves on the processor
    if is_quantised:  # Some formats unpack themselves in their first pass.
        _try_out(model.eval(), spec, "Try another `dtype` or `device`.")
    if folder := locate_adapter(spec, revision):
        model = _adapted(model, spec, folder)
    # A quantised layer may be an `nn.Linear` with hooks, and an adapter's reads its inner weights.
    if not getattr(model, "is_quantized", False) and not hasattr(model, "peft_config"):
        pack_linear_layers(model)
    return model.eval()


def _without_stray_adapter(spec: ModelSpec, revision: str) -> dict[str, Any]:
    """Return the options that keep transformers from applying an adapter beside whole weights.

    It would do so only if PEFT happens to be installed, and such weights are often merged already.
    """
    if not Path(locate(spec, revision), checkpoints.ADAPTER_CONFIG).exists():
        return {}
    if not spec.adapter:
        log.warning("%s also holds an adapter. To apply it, name it in `adapter`.", spec.source)
    return {"adapter_kwargs": {"subfolder": "no-adapter"}}


def _adapted(model: Any, spec: ModelSpec, folder: str) -> Any:
    from secondguess.models.adapters import with_adapter  # PEFT is an extra

    with quietly(), _fitting(spec):
        model = with_adapter(model, spec, folder).eval()
        if Path(folder, "generation_config.json").exists():  # It may name another end of turn.
            model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    remedy = "If tokens were added, save the adapter with its input and output embeddings."
    _try_out(model, spec, f"Check that its training did not diverge. {remedy}")
    return model


def _try_out(model: Any, spec: ModelSpec, remedy: str) -> None:
    """Refuse a model whose logits for two tokens are not numbers."""
    tokens = torch.tensor([[1, 2]], device=model.device)
    decoder = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    with quietly(), _fitting(spec), torch.no_grad():
        logits = model(input_ids=tokens, **decoder).logits
    if logits.isnan().any():
        raise UserError(f"{spec.title} gives logits that are not numbers. {remedy}")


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
