"""timm networks as the per-frame CNN of a detector."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import adapt_input_conv, load_state_dict
from torch import Tensor, nn

from vidoubt.errors import InputError

Frames = Annotated[Tensor, "batch row col image*rgb"]
FeatureMap = Annotated[Tensor, "batch channel row col"]

FINEST_STRIDE = 8


class Backbone(nn.Module):
    """Gives the maps from stride 8 on. With `s1l0`, the first convolution has stride 1.

    `frozen` names the parts that keep their pretrained weights and batch statistics. An input is
    `images` pictures, stacked along their channels.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        *,
        architecture: str,
        options: Mapping[str, Any],
        s1l0: bool,
        frozen: Sequence[str],
        images: int = 1,
    ) -> None:
        super().__init__()
        self._architecture, self._options, self._frozen = architecture, options, frozen
        self.images = images
        stacked = {"in_chans": 3 * images} if images > 1 else {}
        try:
            stages = (3, 4) if s1l0 else (2, 3, 4)
            self.cnn = self._create(architecture, out_indices=stages, **stacked)
            self.channels: list[int] = self.cnn.feature_info.channels()
        except (TypeError, RuntimeError, IndexError, AssertionError) as error:
            raise InputError(f"backbone: timm cannot build {architecture}: {error!r}") from error
        if self.cnn.feature_info.reduction()[-2:] != [16, 32]:
            raise InputError(f"backbone: {architecture} lacks the five stages of strides 2 to 32.")
        self._first, first = next(
            (name, layer)
            for name, layer in self.cnn.named_modules()
            if isinstance(layer, nn.Conv2d)
        )
        if s1l0:
            first.stride = (1, 1)
        for name in frozen:
            try:
                self.cnn.get_submodule(name).requires_grad_(False)
            except AttributeError as error:
                raise InputError(f"backbone.frozen: {architecture} has no {name}.") from error
        for name, values in (("mean", IMAGENET_DEFAULT_MEAN), ("deviation", IMAGENET_DEFAULT_STD)):
            self.register_buffer(name, 255 * torch.tensor(values * images), persistent=False)

    def forward(self, frames: Frames) -> list[FeatureMap]:
        # Whole rows at a time: a pixel's channels are too few for vector instructions.
        mean, deviation = (each.repeat(frames.shape[2], 1) for each in (self.mean, self.deviation))
        return self.cnn((frames - mean).div_(deviation).permute(0, 3, 1, 2))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self._frozen:
            self.cnn.get_submodule(name).eval()
        return self

    def load_pretrained(self, weights: str | Path) -> None:
        """From a file, or by a timm tag such as `a1_in1k`. Every layer must be covered."""
        for chatty in ("timm", "httpx", "httpx2"):
            logging.getLogger(chatty).setLevel(logging.ERROR)
        try:
            if isinstance(weights, Path):
                state = load_state_dict(str(weights), weights_only=True)
            else:
                state = self._create(
                    f"{self._architecture}.{weights}", pretrained=True
                ).state_dict()
            if (first := f"{self._first}.weight") in state:
                state[first] = adapt_input_conv(3 * self.images, state[first])
            missing = self.cnn.load_state_dict(state, strict=False).missing_keys
        except Exception as error:  # The hub, the unpickler and safetensors each have their own.
            raise self._refusal(weights, str(error).strip().partition("\n")[0]) from error
        if missing:
            raise self._refusal(weights, f"they lack {missing[0]}")

    def _create(self, name: str, **arguments: Any) -> Any:
        return timm.create_model(name, features_only=True, **arguments, **self._options)

    def _refusal(self, weights: str | Path, reason: str) -> InputError:
        return InputError(
            f"backbone.weights={weights} cannot be loaded into {self._architecture} ({reason}). "
            "Give a file of its weights, or backbone.weights=null for a random start."
        )
