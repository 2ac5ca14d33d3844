"""A GPU for machines without one: it computes on the CPU, and keeps a GPU's rules.

Unlike torch's meta and fake tensors, its tensors have values, on which the detectors branch.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU, CPU = torch.device("cuda:0"), torch.device("cpu")
_MIXING = {"copy_", "_has_compatible_shallow_copy_type"}
_INDEXING = {"__getitem__", "__setitem__"}


def is_on_gpu(value):
    return getattr(value, "is_on_pretend_gpu", False)


class PretendGPU(TorchFunctionMode):
    def __torch_function__(self, function, _, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        if name in ("_parse_to", "__deepcopy__"):
            return function(*args, **kwargs)
        if name in ("__get__", "__set__"):
            return self._attribute(function, *args)
        given = tree_leaves((args, kwargs))
        devices = [each for each in given if isinstance(each, torch.device)]
        devices += [CPU] * (name == "cpu")
        lands_on_gpu = devices == [GPU] if devices else any(map(is_on_gpu, given))
        if name in _INDEXING and is_on_gpu(args[0]):  # Indices may come from the CPU.
            given = [args[0], *args[2:]]
        if name not in _MIXING and any(map(is_on_gpu, given)):
            _check(name, given)
        args, kwargs = tree_map(lambda each: CPU if _is_gpu(each) else each, (args, kwargs))
        result = function(*args, **kwargs)
        if devices and args and result is args[0] and lands_on_gpu != is_on_gpu(result):
            result = result.clone()
        for each in tree_leaves(result):
            if isinstance(each, Tensor) and name != "copy_":
                assert not (lands_on_gpu and each.dtype == torch.float64), "mps has no float64"
                each.is_on_pretend_gpu = lands_on_gpu
        return result

    def _attribute(self, access, tensor, *value):
        name = access.__self__.__name__
        if is_on_gpu(tensor) and name in ("device", "is_cpu"):
            return {"device": GPU, "is_cpu": False}[name]
        result = access(tensor, *value)
        if name == "data" and value:
            tensor.is_on_pretend_gpu = is_on_gpu(*value)
        elif isinstance(result, Tensor):
            result.is_on_pretend_gpu = is_on_gpu(tensor)
        return result


def _is_gpu(value):
    return isinstance(value, torch.device) and value == GPU


def _check(name, given):
    assert name not in ("numpy", "__array__"), "A GPU's tensor went to NumPy without .cpu()"
    for each in given:
        assert not isinstance(each, torch.Generator), f"{name} got a generator of the CPU"
        if isinstance(each, Tensor) and each.dim():
            assert is_on_gpu(each), f"{name} got tensors on the GPU and on the CPU"
