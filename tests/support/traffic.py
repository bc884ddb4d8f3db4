"""Count what the sampler would cost on a GPU, without one: bytes moved, and waits for the card.

The counts are of operations, and show nothing of a real card's caches or speed.
"""

import math
from contextlib import ExitStack
from typing import NamedTuple
from unittest import mock

import numpy as np
import tiny
import torch
import transformers as tf
from pretend_gpus import place_of, pretend_gpus
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from secondguess.backends.transformers import attention, readers
from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.tree import TreeSampler

HEADS, KEY_HEADS, WIDTH = 32, 8, 128  # of Llama-3.1-8B
SLOT, QUERY = 2 * KEY_HEADS * WIDTH * 2, HEADS * WIDTH * 2  # bytes for a token, in bfloat16


class Case(NamedTuple):
    common: int  # tokens that all prompts start with
    own: int  # further tokens of the longest prompt
    limit: int
    ending: float  # the chance that a row ends in a step
    members: int = 10
    questions: int = 16


CASES = {
    "Four examples": Case(135, 30, 32, 1 / 5),
    "No examples": Case(33, 30, 32, 1 / 16),
    "Summaries": Case(30, 450, 64, 1 / 64),
    "Long prompts": Case(30, 1970, 32, 1 / 32),
    "Long answers": Case(33, 30, 300, 0),
    "Long prompts, no samples": Case(30, 1970, 32, 1 / 32, members=1),
}


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def _size(values):
    """Count the bytes of the tensors on the device. What is broadcast counts once."""
    return sum(
        t.itemsize * math.prod(n for n, step in zip(t.shape, t.stride(), strict=True) if step)
        for t in _tensors(values)
        if t.is_meta
    )


class ByteCounter(TorchDispatchMode):
    """An operation reads its inputs once and writes its outputs once. A view is free."""

    total = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
            with self:  # It may or may not copy, as `reshape` does.
                return function.decompose(*args, **kwargs)
        result, name = function(*args, **kwargs), function.overloadpacket.__name__
        if function.is_view or name in {"_unsafe_view", "empty", "new_empty"}:
            return result
        if name in {"index_select", "index", "gather"}:
            self.total += _size(args[1:]) + 2 * _size(result)
        elif name == "index_copy_":
            self.total += _size(args[2]) + 2 * _size(args[3])
        elif name.startswith("_embedding_bag"):
            self.total += args[1].numel() * _size(args[0][0]) + _size((args[1:], result[0]))
        elif name in {"zero_", "copy_", "new_zeros", "new_full"}:
            self.total += _size((args[1:], result))
        else:
            self.total += _size((args, kwargs, result))
        return result

    def around(self, function):
        def counted(*args, **kwargs):
            with self:
                return function(*args, **kwargs)

        return counted


def _one_layer():
    config = tf.LlamaConfig(num_hidden_layers=1, hidden_size=HEADS * WIDTH)
    config.num_attention_heads, config.num_key_value_heads = HEADS, KEY_HEADS
    with torch.device("meta"):
        return tf.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


class Bytes(NamedTuple):
    prompts: int
    fused_prompts: int
    steps: int
    fused_steps: int


def attention_bytes(case, is_fused=True):
    """Return the bytes that a layer's attention moves for a batch, beside a fused kernel's.

    Ours include writing, growing and rearranging the pool. The fused kernel writes the new keys and
    values, and reads each row's once. The rows fork and end at random, the same way in every call.
    """
    random, counter = np.random.default_rng(0), ByteCounter()
    lengths = np.linspace(case.own, 0.7 * case.own, case.questions).astype(int).tolist()
    prompts = [[0] * case.common + [1 + i] * n for i, n in enumerate(lengths)]
    reader = readers.PooledReader(_one_layer(), prompts, 4096, 2**18)
    kernels = tf.AttentionInterface._global_mapping
    with ExitStack() as stack:
        counted = {attention._NAME: counter.around(kernels[attention._NAME])}
        stack.enter_context(mock.patch.dict(kernels, counted))
        keep = list
        if hasattr(reader, "keep"):  # An earlier release, which this can measure too, has none.
            reader.start(len(prompts[0]), case.limit, len(prompts))
            keep, kernel = (
                counter.around(reader.keep),
                attention.fused.on_cuda if is_fused else None,
            )
            stack.enter_context(mock.patch.object(attention.fused, "kernel_for", lambda *_: kernel))
        stack.enter_context(reader.reading())
        extensions = reader.begin(prompts, {})
        rows = [(len(prompt), case.members) for prompt in prompts]
        of_prompts, ideal = None, []
        for step in range(case.limit + 1):
            written = len(rows) if step else sum(lengths)
            ideal.append(sum(length for length, _ in rows) * SLOT + written * 2 * (SLOT + QUERY))
            paths = [p for s in reader.passes(extensions) for p in reader.read(extensions[s]).paths]
            of_prompts, children = of_prompts or counter.total, []
            for path, (length, members) in zip(paths, rows, strict=True):
                leaving = random.binomial(members - 1, 0.15)
                own = [
                    n for n in (members - leaving, leaving) if n and random.random() > case.ending
                ]
                children += [(path, (length + 1, n)) for n in own]
            if step == case.limit or not children:
                break
            paths, rows = zip(*children, strict=True)
            extensions = [readers.Extension(path, [0]) for path in keep([*paths])]
    return Bytes(of_prompts, ideal[0], counter.total - of_prompts, sum(ideal[1:]))


_FETCHING = {"cpu", "item", "tolist", "__bool__", "__int__", "__float__", "__index__"}
_OF_UNKNOWN_SIZE = {"nonzero", "unique", "masked_select"}


def _is_on_card(value):
    return isinstance(value, torch.Tensor) and place_of(value).type == "cuda"


def _waits(name, args, kwargs, result):
    """Tell whether CUDA would make the host wait: for a copy either way, or for a result's size."""
    if name in _FETCHING | _OF_UNKNOWN_SIZE:
        return _is_on_card(args[0])
    if name in {"to", "as_tensor", "tensor"}:
        return _is_on_card(args[0]) != _is_on_card(result) and not kwargs.get("non_blocking")
    if name in {"__getitem__", "__setitem__"} and _is_on_card(args[0]):
        indices = args[1] if isinstance(args[1], tuple) else (args[1],)
        arrays = [index for index in indices if isinstance(index, list | np.ndarray | torch.Tensor)]
        return any(not _is_on_card(index) or index.dtype == torch.bool for index in arrays)
    return False


class WaitCounter(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.counts = [0]

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.counts[-1] += _waits(getattr(function, "__name__", ""), args, kwargs or {}, result)
        return result


def waits_per_step(model=None, decoding=None, given=None):
    """Return how often the host waits for a pretend card, from each forward pass to the next."""
    prompts = [[5, 6, *range(7 + i, 10 + 2 * i)] for i in range(6)]
    decoding = decoding or Decoding(6, 0.8, 5, 0.95, 1.2, max_new_tokens=5, seed=0)
    with pretend_gpus(1):
        model = (model or tiny.language_model("llama")).to("cuda")
        sampler = TreeSampler(model, decoding, tiny.STOPS, batch_size=4)
        [*sampler.grow([[5]], ["the first call tries the readers out"])]
        with WaitCounter() as counter:
            model.register_forward_pre_hook(lambda *_: counter.counts.append(0))
            trees = [*sampler.grow(prompts, "abcdef", given)]
    assert {tree.decoder for tree in trees} == {"pooled"}
    return counter.counts
