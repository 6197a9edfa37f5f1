"""A CUDA device for machines without one. It computes on the CPU, and refuses to mix devices as CUDA does."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
_ACROSS_DEVICES = ("__getitem__", "__set__", "copy_", "_has_compatible_shallow_copy_type")


def _is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class StandInGpu(TorchFunctionMode):
    """Once `is_full` is set, any further work on the device runs out of memory."""

    is_full = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function == torch.Tensor.device.__get__:
            return CUDA if _is_on_gpu(args[0]) else CPU
        if function in (torch.device, torch._C._nn._parse_to):
            return function(*args, **kwargs)
        inputs = _tensors_in((args, kwargs))
        named = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.device)]
        named += [CPU] * (function is torch.Tensor.cpu)
        on_gpu = named == [CUDA] if named else any(map(_is_on_gpu, inputs))
        if on_gpu and self.is_full:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        if function.__name__ not in _ACROSS_DEVICES and len({_is_on_gpu(one) for one in inputs if one.ndim}) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device in {function.__name__}")
        args, kwargs = tree_map(lambda leaf: CPU if isinstance(leaf, torch.device) else leaf, (args, kwargs))
        result = function(*args, **kwargs)
        if function in (torch.Tensor.to, torch.Tensor.cpu) and on_gpu != _is_on_gpu(args[0]):
            result = result.clone()
        if on_gpu:
            for tensor in _tensors_in(result):
                tensor.untyped_storage().is_on_gpu = True
        return result
