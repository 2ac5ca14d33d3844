"""Make a trained network fast for inference, on one device and in one precision."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vidoubt.models.hardware import pick_memory_format
from vidoubt.models.numerics import conv2d


@torch.no_grad()
def fuse_batch_norm[Network: nn.Module](
    network: Network, probe: Callable[[Network], Tensor]
) -> Network:
    """A float32 copy on the CPU, with each batch norm fused into the convolution before it.

    Layers are paired in the order of their definition. That is wrong for some architectures, so
    the copy stays unfused if fusing changes what `probe` computes with it.
    """
    plain, fused = (deepcopy(network).to("cpu", torch.float32).eval() for _ in range(2))
    latest = None
    for name, layer in list(fused.named_modules()):
        if isinstance(layer, nn.Conv2d):
            latest = name, layer
        elif isinstance(layer, nn.BatchNorm2d) and latest:
            (place, convolution), latest = latest, None
            if convolution.out_channels == layer.num_features and layer.track_running_stats:
                fused.set_submodule(place, fuse_conv_bn_eval(convolution, layer))
                # timm's batch norm may include its activation, and spatial dropout follows it.
                rest = [getattr(layer, part) for part in ("act", "dropout") if hasattr(layer, part)]
                fused.set_submodule(name, nn.Sequential(*rest))
    return fused if torch.allclose(probe(plain), probe(fused), rtol=1e-3, atol=1e-3) else plain


def prepare_for_inference(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Move `network` to `device` and cast its convolutions to `dtype`, in place.

    Its other layers keep at least float32. It cannot train afterwards.
    """
    network.eval().requires_grad_(False).to(device, torch.promote_types(dtype, torch.float32))
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d):
            layer.to(dtype, memory_format=pick_memory_format(device))  # type: ignore[call-overload]
            if _is_ordinary(layer):
                network.set_submodule(name, _RepeatableConv2d(layer))


def _is_ordinary(layer: nn.Conv2d) -> bool:
    """False for layers that pad in a way of their own or standardise their weights, as in timm."""
    has_zeros = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is nn.Conv2d and has_zeros


class _RepeatableConv2d(nn.Conv2d):
    """`layer`, giving the same bits on any number of threads."""

    def __init__(self, layer: nn.Conv2d) -> None:
        self._geometry: tuple = (layer.stride, layer.padding, layer.dilation, layer.groups)
        sizes: tuple = (layer.in_channels, layer.out_channels, layer.kernel_size, *self._geometry)
        super().__init__(*sizes, device="meta")  # type: ignore[misc]
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, features: Tensor) -> Tensor:
        return conv2d(features, self.weight, self.bias, *self._geometry)
