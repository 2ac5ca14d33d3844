"""A detector's per-frame CNN: a timm network, or the user's own."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Protocol, Self

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models import adapt_input_conv, load_state_dict
from torch import Tensor, nn
from torch.nn import functional

from vidoubt.errors import InputError
from vidoubt.models.base import Part, build_part
from vidoubt.models.numerics import laid_out

Frames = Annotated[Tensor, "batch row col image*rgb"]
FeatureMap = Annotated[Tensor, "batch channel row col"]

FINEST_STRIDE = 8
_STRIDES = (FINEST_STRIDE, 16, 32)
_PROBE_SIDE = 128


class BackboneNetwork(Protocol):
    """An `nn.Module` of your own as a detector's CNN.

    Its constructor gets `in_channels` if it names it: 3, or 15 for ACT's flow stream.

    >>> class Patches(nn.Module):
    ...     def __init__(self, in_channels=3):
    ...         super().__init__()
    ...         self.embed = nn.Conv2d(in_channels, 24, kernel_size=8, stride=8)
    ...     def forward(self, images):
    ...         return [self.embed(images).relu()]
    >>> Backbone(architecture=Patches).channels
    [24]
    """

    def forward(self, images: FeatureMap) -> FeatureMap | Iterable[FeatureMap]:
        """From images (batch, channel, row, col) to feature maps: one, a list or a dict.

        The images are normalised as for ImageNet, and padded to a multiple of 32. The map at
        stride 8 is used, with any at 16 and 32.
        """


class Backbone(nn.Module):
    """Normalises uint8 frames, and gives a CNN's feature maps from stride 8 on.

    Args:
        architecture: timm's name for it, or a `BackboneNetwork` of your own.
        options: More arguments for `timm.create_model`.
        s1l0: Stride 1 in the first convolution of a timm network.
        frozen: The submodules that keep their weights and batch statistics.
        images: How many images are stacked along the channels of one input.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        *,
        architecture: str | Part,
        options: Mapping[str, Any] | None = None,
        s1l0: bool = False,
        frozen: Sequence[str] = (),
        images: int = 1,
    ) -> None:
        super().__init__()
        self._options, self._frozen, self.images = options or {}, frozen, images
        self._own_places: list[int] = []
        self.cnn: Any
        self.channels: list[int]
        if isinstance(architecture, str):
            self._architecture = architecture
            self._build_timm(s1l0)
        else:
            self.cnn = build_part(architecture, in_channels=3 * images)
            self._architecture = type(self.cnn).__name__
            self._find_own_maps()
        for name in frozen:
            try:
                self.cnn.get_submodule(name).requires_grad_(False)
            except AttributeError as error:
                raise InputError(f"backbone.frozen: {self._architecture} has no {name}.") from error
        for name, values in (("mean", IMAGENET_DEFAULT_MEAN), ("deviation", IMAGENET_DEFAULT_STD)):
            self.register_buffer(name, 255 * torch.tensor(values * images), persistent=False)

    def forward(self, frames: Frames) -> list[FeatureMap]:
        _, rows, columns, _ = frames.shape
        # Whole rows at a time: a pixel's channels are too few for vector instructions.
        mean, deviation = (each.repeat(columns, 1) for each in (self.mean, self.deviation))
        images = laid_out((frames - mean).div_(deviation).permute(0, 3, 1, 2))
        if not self._own_places:
            return self.cnn(images)
        # Padded, so that it does not matter how the user's network rounds odd sizes.
        maps = self._own_maps(functional.pad(images, (0, -columns % 32, 0, -rows % 32)))
        return [
            maps[place][..., : -(-rows // stride), : -(-columns // stride)]
            for place, stride in zip(self._own_places, _STRIDES, strict=False)
        ]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for name in self._frozen:
            self.cnn.get_submodule(name).eval()
        return self

    def load_pretrained(self, weights: str | Path) -> None:
        """Load every layer's weights from a `Path`, or download them by a timm tag like a1_in1k."""
        for chatty in ("timm", "httpx", "httpx2"):
            logging.getLogger(chatty).setLevel(logging.ERROR)
        try:
            if isinstance(weights, Path):
                state = load_state_dict(str(weights), weights_only=True)
            else:
                state = self._create(
                    f"{self._architecture}.{weights}", pretrained=True
                ).state_dict()
            if (first := f"{self._first_convolution()}.weight") in state:
                state[first] = adapt_input_conv(3 * self.images, state[first])
            missing = self.cnn.load_state_dict(state, strict=False).missing_keys
        except Exception as error:  # The hub, the unpickler and safetensors each have their own.
            raise self._refusal(weights, str(error).strip().partition("\n")[0]) from error
        if missing:
            raise self._refusal(weights, f"they lack {missing[0]}")

    def _build_timm(self, s1l0: bool) -> None:
        name, stacked = self._architecture, {"in_chans": 3 * self.images} if self.images > 1 else {}
        try:
            self.cnn = self._create(name, out_indices=(3, 4) if s1l0 else (2, 3, 4), **stacked)
            self.channels = self.cnn.feature_info.channels()
        except (TypeError, RuntimeError, IndexError, AssertionError) as error:
            raise InputError(f"backbone: timm cannot build {name}: {error!r}") from error
        if self.cnn.feature_info.reduction()[-2:] != [16, 32]:
            raise InputError(f"backbone: {name} lacks the five stages of strides 2 to 32.")
        if s1l0:
            self.cnn.get_submodule(self._first_convolution()).stride = (1, 1)

    @torch.no_grad()
    def _find_own_maps(self) -> None:
        modes = {layer: layer.training for layer in self.cnn.modules()}
        self.cnn.eval()
        shape = (1, 3 * self.images, _PROBE_SIDE, _PROBE_SIDE)
        try:
            maps = self._own_maps(torch.zeros(shape))
        except RuntimeError as error:
            raise InputError(
                f"backbone: {self._architecture} fails on images of shape {shape}: {error}"
            ) from error
        for layer, mode in modes.items():
            layer.training = mode
        places = {tuple(each.shape[2:]): place for place, each in enumerate(maps)}
        sizes = ((_PROBE_SIDE // stride,) * 2 for stride in _STRIDES)
        self._own_places = [places[size] for size in takewhile(places.__contains__, sizes)]
        if not self._own_places:
            raise InputError(
                f"backbone: {self._architecture} must give a feature map at stride 8. For images "
                f"of shape {shape}, it gave {[tuple(each.shape) for each in maps]}."
            )
        self.channels = [maps[place].shape[1] for place in self._own_places]

    def _own_maps(self, images: FeatureMap) -> list[FeatureMap]:
        maps = self.cnn(images)
        if isinstance(maps, Tensor):
            return [maps]
        return list(maps.values() if isinstance(maps, Mapping) else maps)

    def _first_convolution(self) -> str:
        return next(name for name, each in self.cnn.named_modules() if isinstance(each, nn.Conv2d))

    def _create(self, name: str, **arguments: Any) -> Any:
        return timm.create_model(name, features_only=True, **arguments, **self._options)

    def _refusal(self, weights: str | Path, reason: str) -> InputError:
        return InputError(
            f"backbone.weights={weights} cannot be loaded into {self._architecture} ({reason}). "
            "Give a file of its weights, or backbone.weights=null for a random start."
        )
