"""AdamW for networks whose weights are channels-last."""

from typing import Any

import torch
from torch import Tensor


class ChannelsLastAdamW(torch.optim.AdamW):
    """Takes the same steps, on views that are contiguous.

    Otherwise the CPU's fused kernel copies each gradient, which takes longer than the step itself.
    """

    def _init_group(self, group: dict[str, Any], *gathered: list[Tensor]) -> bool:
        has_complex = super()._init_group(group, *gathered)
        for tensors in gathered:
            tensors[:] = [each.permute(0, 2, 3, 1) if each.dim() == 4 else each for each in tensors]
        return has_complex
