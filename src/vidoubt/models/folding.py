"""Batch norm folded into the convolution before it, for inference."""

from copy import deepcopy

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from vidoubt.models.ssd import SSD


@torch.no_grad()
def folded(network: SSD) -> SSD:
    """A copy on the CPU. An architecture whose layers do not pair up in order stays unfolded."""
    plain, fast = (deepcopy(network).cpu().eval() for _ in range(2))
    waiting = None
    for name, layer in list(fast.named_modules()):
        if isinstance(layer, nn.Conv2d):
            waiting = name, layer
        elif isinstance(layer, nn.BatchNorm2d) and waiting:
            (place, convolution), waiting = waiting, None
            if convolution.out_channels == layer.num_features:
                fast.set_submodule(place, fuse_conv_bn_eval(convolution, layer))
                # timm's batch norm may include its activation.
                rest = [getattr(layer, part) for part in ("act", "dropout") if hasattr(layer, part)]
                fast.set_submodule(name, nn.Sequential(*rest))
    probe = 255 * torch.rand(1, 64, 64, 3 * network.backbone.images, generator=torch.Generator())
    before, after = (
        each.outputs(each.aggregate([each.features(probe)] * each.frames)) for each in (plain, fast)
    )
    return fast if torch.allclose(before, after, rtol=1e-3, atol=1e-3) else plain
