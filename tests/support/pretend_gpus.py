"""Pretend GPUs: processor tensors that remember a card, and obey CUDA's rules on devices.

They show that code puts its tensors in the right places. They show nothing of kernels or speed.
A tensor's card is noted on its storage, so views share it.
"""

import os
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

PROCESSOR = torch.device("cpu")
_PASSED_ON = {"__set__", "_has_compatible_shallow_copy_type", "_parse_to", "untyped_storage"}
_PRODUCTS = {"matmul", "__matmul__", "bmm"}


def place_of(tensor):
    with torch._C.DisableTorchFunction():
        if tensor.is_mkldnn:  # it has no storage
            return PROCESSOR
        return getattr(tensor.untyped_storage(), "pretend_place", tensor.device)


def _put(tensor, place):
    if place.type == "cuda":
        with torch._C.DisableTorchFunction():
            tensor.untyped_storage().pretend_place = place
    return tensor


def _place(device):
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, torch.Tensor)]


def _moved(tensor, *options, device=None, dtype=None, **_):
    place = place_of(tensor)
    for option in (*options, device):
        if isinstance(option, torch.Tensor):
            place, dtype = place_of(option), option.dtype
        elif isinstance(option, torch.dtype):
            dtype = option
        elif option is not None and not isinstance(option, bool):
            place = _place(option)
    real = PROCESSOR if place.type == "cuda" else place
    return _put(tensor.to(real, dtype, copy=place != place_of(tensor)), place)


def _common_place(name, args, kwargs):
    """Raise where CUDA would."""
    if name in {"__getitem__", "__setitem__"}:
        own = place_of(args[0])
        if strays := {*map(place_of, _tensors(args[1]))} - {PROCESSOR, own}:
            raise RuntimeError(f"Indices on {strays} cannot index a tensor on {own}.")
        return own
    if name in {"copy_", "view_as", "expand_as", "reshape_as"}:
        return place_of(args[0])
    # A number without dimensions may stay on the processor.
    places = {place_of(t) for t in _tensors((args, kwargs)) if t.dim() or place_of(t) != PROCESSOR}
    if len(places) > 1:
        raise RuntimeError(f"{name} got tensors on several devices: {places}.")
    place = next(iter(places), PROCESSOR)
    if place.type == "cuda" and name in {"numpy", "__array__"}:
        raise TypeError(f"A tensor on {place} cannot become a NumPy array.")
    is_outer = name in _PRODUCTS and args[1].dim() > 2 and args[0].shape[-1] == 1
    if is_outer and place.type == "cuda" and os.environ.get("TORCH_DISABLE_NATIVE_JIT") != "1":
        raise RuntimeError("A product of inner size 1 goes to Triton, which needs a compiler.")
    return place


class _Rules(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.used = set()  # the cards on which something was computed

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if function is torch.device:
            return _place(args[0]) if isinstance(args[0], int) else function(*args, **kwargs)
        if name == "__get__" and function.__self__.__name__ == "device":
            return place_of(args[0])
        if name == "__get__" and function.__self__.__name__ == "is_cuda":
            return place_of(args[0]).type == "cuda"
        if name == "__get__" and function.__self__.__name__ == "grad":  # made out of our sight
            gradient = function(*args)
            return None if gradient is None else _put(gradient, place_of(args[0]))
        if name == "__get__" or name in _PASSED_ON:
            return function(*args, **kwargs)
        if name in {"to", "type_as"}:
            return _moved(*args, **kwargs)
        if name == "cpu":
            return _moved(args[0], PROCESSOR)

        place = _common_place(name, args, kwargs)
        if kwargs.get("device") is not None:
            place = _place(kwargs["device"])
            kwargs["device"] = PROCESSOR if place.type == "cuda" else place
            if name == "as_tensor":  # it may share its input's storage
                return _moved(function(*args, **kwargs), place)
        result = function(*args, **kwargs)
        for tensor in _tensors(tuple(result) if isinstance(result, tuple) else result):
            _put(tensor, place)
        if place.type == "cuda" and name in {"linear", "softmax", *_PRODUCTS}:
            self.used.add(place.index)
        return result


@contextmanager
def pretend_gpus(count, gigabytes=80):
    """Make torch see `count` cards. The result's `used` holds those that ran a layer."""
    size = int(gigabytes * 2**30)
    properties = SimpleNamespace(name="Pretend", total_memory=size, major=8, minor=0)
    answers = {
        "is_available": True,
        "device_count": count,
        "current_device": 0,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "get_device_capability": (properties.major, properties.minor),
        "mem_get_info": (size, size),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "empty_cache": None,
    }
    general = {  # accelerate and the optimisers ask this way
        "current_accelerator": torch.device("cuda"),
        "get_memory_info": (size, size),
        "current_stream": SimpleNamespace(is_capturing=lambda: False),
    }
    with ExitStack() as stack:
        for module, replies in ((torch.cuda, answers), (torch.accelerator, general)):
            for name, reply in replies.items():
                stack.enter_context(mock.patch.object(module, name, return_value=reply))
        # The rules hold for one thread, and transformers would read weights in several.
        stack.enter_context(mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"))
        yield stack.enter_context(_Rules())
