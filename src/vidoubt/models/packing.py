"""A network's convolutions, readied for inference on one device in one precision."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import conv_flop_count

_ONEDNN = torch.ops.mkldnn


class PackedConvolution(nn.Module):
    """oneDNN's convolution, with the weights put in its layout once and not at every call.

    Torch's own also picks its algorithm by the number of threads, which changes the last bits.
    """

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self._geometry = (layer.padding, layer.stride, layer.dilation, layer.groups)
        self._shape: tuple[int, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        """oneDNN's tensors cannot be copied, so a copy packs its weights again."""
        return super().__getstate__() | {"_packed": None, "_shape": ()}

    def forward(self, features: Tensor) -> Tensor:
        weight, geometry = self.weight, self._geometry
        if features.shape[1:] != self._shape[1:]:
            self._shape = features.shape
            self._packed = _ONEDNN._reorder_convolution_weight(weight, *geometry, self._shape)
        features = features.to(weight.dtype).contiguous(memory_format=torch.channels_last)
        return _ONEDNN._convolution_pointwise(
            features, self._packed, self.bias, *geometry, "none", [], ""
        )


def pack(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """In place, and for good: it cannot train afterwards. Other layers stay in float32."""
    network.eval().requires_grad_(False).to(device)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Conv2d):
            layer.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
            if _is_ordinary(layer) and _has_onednn(device, dtype):
                network.set_submodule(name, PackedConvolution(layer))


def convolve(features: Tensor, weight: Tensor) -> Tensor:
    """By the same algorithm on any number of threads. The map keeps its size."""
    padding = [side // 2 for side in weight.shape[2:]]
    if not _has_onednn(features.device, features.dtype):
        return torch.conv2d(features, weight, padding=padding)
    geometry = (padding, [1, 1], [1, 1], 1)
    return _ONEDNN._convolution_pointwise(features, weight, None, *geometry, "none", [], "")


def packed_flops() -> dict[object, object]:
    """For `FlopCounterMode`, which does not know oneDNN's convolution."""

    def count(features: list[int], weight: list[int], *_: object, out_shape: list[int]) -> int:
        return conv_flop_count(features, weight, out_shape)

    return {_ONEDNN._convolution_pointwise: count} if torch.backends.mkldnn.is_available() else {}


def _is_ordinary(layer: nn.Conv2d) -> bool:
    """Some of timm's networks pad in a way of their own, or standardise their weights."""
    has_zeros = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) is nn.Conv2d and has_zeros


def _has_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and _ONEDNN._is_mkldnn_bf16_supported()
    )
