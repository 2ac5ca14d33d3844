"""Tensor operations that take care over rounding.

On a CPU, inference gives the same bits on any number of threads. A sweep's launcher decides that
number, and the closed loop would turn a difference in the last bit into a different score.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from vidoubt.models.hardware import pick_memory_format

# torch convolves a single input of up to this many values by a matrix product.
_SMALL_INPUT = 20480


def widened(values: Tensor) -> Tensor:
    """Half precision as float32; float32 and float64 as they are."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def laid_out(features: Tensor) -> Tensor:
    """A dense (batch, channel, row, col) tensor in the memory format that suits its device."""
    return features.contiguous(memory_format=pick_memory_format(features.device))


def softmax(logits: Tensor, dim: int) -> Tensor:
    """A softmax that does not depend on the number of threads.

    Except along the last axis, torch's own rounds differently where a thread's share ends.
    """
    if logits.requires_grad:  # Training depends on the threads anyway, and wants torch's gradient.
        return logits.softmax(dim)
    logits = logits.contiguous()
    powers = (logits - logits.amax(dim, keepdim=True)).exp_()
    return powers.div_(powers.sum(dim, keepdim=True))


def conv2d(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sequence[int] | int = 1,
    padding: Sequence[int] | int = 0,
    dilation: Sequence[int] | int = 1,
    groups: int = 1,
) -> Tensor:
    """torch's `conv2d` for inference, which does not depend on the number of threads.

    In float32, torch gives small inputs and 1x1 kernels to a matrix product whose sums are split
    among the threads. Both are steered to oneDNN here, which runs all its other convolutions.
    """
    features = features.to(weight.dtype)
    if features.is_cpu and features.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        if weight.shape[2:] == (1, 1):
            dilation = 2  # It changes nothing for such a kernel, except torch's choice.
        if len(features) == 1 and features.numel() <= _SMALL_INPUT:
            output = functional.conv2d(
                features.to_mkldnn(), weight, bias, stride, padding, dilation, groups
            )
            return laid_out(output.to_dense())
    return functional.conv2d(laid_out(features), weight, bias, stride, padding, dilation, groups)
