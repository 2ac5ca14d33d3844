"""What the LightningModules share: optimiser and scheduler factories, and safe checkpoints."""

import inspect
import math
import os
import pickle
import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.plugins import Precision
from pytorch_lightning.utilities import GradClipAlgorithmType
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from vidoubt.errors import InputError
from vidoubt.store.formats import FORMAT_VERSION, VERSION_KEY, check_version

OptimizerFactory = Callable[..., Optimizer]
"""Takes parameter groups: an optimiser's class, or a `partial` of one."""
SchedulerFactory = Callable[..., LRScheduler]
"""Takes an optimiser: a scheduler's class, or a `partial` of one."""
Part = nn.Module | Callable[..., nn.Module]
"""A network of the user's own: an instance, its class, or a `partial` of that."""
ChannelNames = dict[str, tuple[int, list[Hashable]]]
"""By tensor: the axis whose entries depend on the classes, and what each entry stands for."""

_OWN_CLASS = "model_class"
_FACTORIES = ("optimizer", "scheduler")
_PARTS = ("network", "backbone")

_WARM_UP_SHARE = 0.03
_DECAY_SHARE = 0.7
_OPEN_ENDED_WARM_UP_STEPS = 100


def warmup_linear(optimizer: Optimizer, total_steps: int | None) -> LambdaLR:
    """Warm up for 3% of the steps, hold the learning rate, and decay it to 0 over the last 70%.

    With no known last step, warm up for 100 steps and hold.
    """

    def factor(step: int) -> float:
        if total_steps is None:
            return min((step + 1) / _OPEN_ENDED_WARM_UP_STEPS, 1)
        warm_up = (step + 1) / total_steps / _WARM_UP_SHARE
        return min(warm_up, 1, (1 - step / total_steps) / _DECAY_SHARE)

    return LambdaLR(optimizer, factor)


class StoredModel(LightningModule):
    """A LightningModule whose checkpoints hold only tensors and plain data.

    Args:
        optimizer: Gets the model's `learning_rate` and `weight_decay`, unless it sets its own.
        scheduler: One with a `total_steps` argument, or with `T_max` left open, is given the
            length of the run and steps after each batch. `ReduceLROnPlateau` steps after each
            validation, on `MONITOR`. Any other steps after each epoch. None keeps the rate.
        trained_on: Fingerprints of the training frames, so that studies never score those.
    """

    KIND: ClassVar[str]
    """What messages call it."""
    MONITOR: ClassVar[str]
    """The validation score to maximise."""

    def __init__(
        self,
        *,
        optimizer: OptimizerFactory = AdamW,
        scheduler: SchedulerFactory | None = warmup_linear,
        trained_on: Collection[int] = (),
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=[*_FACTORIES, *_PARTS], logger=False)
        self._make_optimizer, self._make_scheduler = optimizer, scheduler

    @property
    def trained_on(self) -> frozenset[int]:
        return frozenset(self.hparams["trained_on"])

    @classmethod
    def load(cls, path: Path | str, **arguments: Any) -> Self:
        """Open a checkpoint on the CPU, in eval mode. No code that the file names is run.

        Args:
            arguments: Replace the stored ones. A `network` or `backbone` of your own must be
                given again; its class is enough, as its plain keyword arguments are stored.
        """
        checkpoint = read_checkpoint(path)
        stored = dict(checkpoint[cls.CHECKPOINT_HYPER_PARAMS_KEY])
        for name, part in arguments.items():
            is_factory = name in _PARTS and not isinstance(part, nn.Module)
            if is_factory and _is_description(stored.get(name)):
                keywords = {key: each for key, each in stored[name].items() if key != "_target_"}
                arguments[name] = partial(part, **keywords)
        try:
            cls._check_class(checkpoint)
            model = cls(**stored | arguments)
            model.load_state_dict(checkpoint["state_dict"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:200]
            raise InputError(f"{path} is not {cls.KIND}'s checkpoint ({reason}).") from error
        return model.eval()

    def init_from(self, path: Path | str) -> list[str]:
        """Copy the weights that fit from a checkpoint, to fine-tune them.

        Classes are matched by name. The checkpoint's `trained_on` is added to the model's.

        Returns:
            The names of the tensors that keep their initial values, in whole or in part.
        """
        checkpoint = read_checkpoint(path)
        stored, weights = checkpoint[self.CHECKPOINT_HYPER_PARAMS_KEY], checkpoint["state_dict"]
        state = self.state_dict()
        if not any(name in weights and weights[name].shape == state[name].shape for name in state):
            raise InputError(f"{path} has no weights that fit {self.KIND} like this one.")
        ours, theirs = self._channel_names(self.hparams), self._channel_names(stored)
        left = []
        for name, tensor in state.items():
            if name not in weights:
                is_whole = False
            elif name in ours and name in theirs:
                is_whole = _copy_named(tensor, weights[name], *ours[name], theirs[name][1])
            elif is_whole := weights[name].shape == tensor.shape:
                tensor.copy_(weights[name])
            if not is_whole:
                left.append(name)
        self.hparams["trained_on"] = sorted(self.trained_on.union(stored["trained_on"]))
        return left

    def configure_optimizers(self) -> Any:
        groups = self._parameter_groups()
        optimizer = _call(
            self._make_optimizer,
            [{"params": parameters} for parameters in groups.values()],
            **self._optimizer_defaults(),
        )
        for share, group in zip(groups, optimizer.param_groups, strict=True):
            group["lr"] *= share
        if self._make_scheduler is None:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": self._schedule(optimizer)}

    def configure_gradient_clipping(
        self,
        optimizer: Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        if self.trainer.precision == "bf16-mixed":
            # The AMP plugin refuses a fused optimiser for its scaled gradients; bfloat16 has none.
            algorithm = GradClipAlgorithmType(gradient_clip_algorithm or "norm")
            Precision().clip_gradients(optimizer, gradient_clip_val or 0, algorithm)
        else:
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)

    def on_validation_end(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            for config in self.trainer.lr_scheduler_configs:
                if isinstance(config.scheduler, ReduceLROnPlateau):
                    config.scheduler.step(self.trainer.callback_metrics[self.MONITOR])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[VERSION_KEY] = FORMAT_VERSION
        checkpoint[self.CHECKPOINT_HYPER_PARAMS_KEY] = {
            name: plain(value) for name, value in self.hparams.items() if name not in _FACTORIES
        }
        if not _is_ours(type(self)):
            checkpoint[_OWN_CLASS] = _name(type(self))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        check_version(checkpoint.get(VERSION_KEY), Path("The checkpoint"))
        self._check_class(checkpoint)

    @classmethod
    def _check_class(cls, checkpoint: Mapping[str, Any]) -> None:
        if (name := checkpoint.get(_OWN_CLASS)) and _is_ours(cls):
            raise InputError(
                f"The checkpoint is of the class {name}, and a file never chooses code to run. "
                f"If you trust that class, give model._target_={name}, or call its own `load`."
            )

    def _record_part(self, name: str, part: Any, key: str) -> None:
        """Store the part's description as a hyperparameter. `key` is its group in the config."""
        if _is_description(part):
            target = part["_target_"]
            raise InputError(
                f"The checkpoint's {name} is {target}, and a file never chooses code to run. If "
                f"you trust that class, give {key}._target_={target}, or load with {name}={target}."
            )
        self.hparams[name] = plain(part)

    def _parameter_groups(self) -> dict[float, list[nn.Parameter]]:
        """The trainable parameters, by their share of the learning rate."""
        return {1: [each for each in self.parameters() if each.requires_grad]}

    def _optimizer_defaults(self) -> dict[str, Any]:
        rate, decay = self.hparams["learning_rate"], self.hparams["weight_decay"]
        return {"lr": float(rate), "weight_decay": float(decay)}

    def _channel_names(self, hparams: Mapping[str, Any]) -> ChannelNames:
        """Of a model of this kind that has those hyperparameters."""
        return {}

    def _schedule(self, optimizer: Optimizer) -> dict[str, Any]:
        factory = self._make_scheduler
        assert factory
        open_ = _open_arguments(factory)
        if "total_steps" in inspect.signature(factory).parameters or "T_max" in open_:
            estimate = self.trainer.estimated_stepping_batches  # -1 for a loader without a length
            steps = int(estimate) if 0 < estimate < math.inf else None
            if steps is None and "T_max" in open_:
                raise InputError("This scheduler needs an end. Set max_epochs or max_steps.")
            scheduler = _call(factory, optimizer, total_steps=steps, T_max=steps)
            return {"scheduler": scheduler, "interval": "step"}
        if getattr(factory, "func", factory) is ReduceLROnPlateau:
            factory = partial(_call, factory, mode="max")
        if isinstance(scheduler := factory(optimizer), ReduceLROnPlateau):
            # Lightning would step it after the epoch's checkpoint is saved, so that a resumed run
            # would miss a step. `on_validation_end` steps it instead.
            return {"scheduler": scheduler, "monitor": self.MONITOR, "frequency": sys.maxsize}
        return {"scheduler": scheduler, "interval": "epoch"}


def read_checkpoint(path: Path | str) -> dict[str, Any]:
    """The content of a model's checkpoint, read without running any code."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a whole, weights-only checkpoint.") from error
    check_version(checkpoint.get(VERSION_KEY) if isinstance(checkpoint, dict) else None, Path(path))
    return checkpoint


def build_part(part: Part, **offered: Any) -> nn.Module:
    """The user's network, made with those of the `offered` arguments that it names."""
    return part if isinstance(part, nn.Module) else _call(part, **offered)


def plain(value: Any) -> Any:
    """The value as data that loads with `weights_only=True`. Code becomes its name."""
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case None | bool() | int() | float() | str() | bytes() | Tensor():
            return value
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return {key: plain(each) for key, each in value.items()}
        case partial():
            keywords = {key: plain(each) for key, each in value.keywords.items()}
            return plain(value.func) | {k: v for k, v in keywords.items() if not _has_code(v)}
        case Sequence() | set() | frozenset():
            return list(map(plain, value))
        case _:
            return {"_target_": _name(value if hasattr(value, "__qualname__") else type(value))}


def _is_description(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def _has_code(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return _is_description(value) or any(map(_has_code, inner))


def _name(code: Any) -> str:
    return f"{code.__module__}.{code.__qualname__}"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("vidoubt.")


def _open_arguments(factory: Callable[..., Any]) -> set[str]:
    """Those that it names, and that no `partial` has set."""
    return set(inspect.signature(factory).parameters) - set(getattr(factory, "keywords", ()))


def _call[Made](factory: Callable[..., Made], *arguments: Any, **offered: Any) -> Made:
    open_ = _open_arguments(factory)
    return factory(*arguments, **{name: each for name, each in offered.items() if name in open_})


def _copy_named(
    target: Tensor, source: Tensor, axis: int, ours: list[Hashable], theirs: list[Hashable]
) -> bool:
    """Copy the entries along `axis` that have the same name. Returns whether all had one."""
    target, source = target.movedim(axis, 0), source.movedim(axis, 0)
    if (target.shape, len(source)) != ((len(ours), *source.shape[1:]), len(theirs)):
        return False
    places = {name: at for at, name in enumerate(theirs)}
    shared = {at: places[name] for at, name in enumerate(ours) if name in places}
    target[list(shared)] = source[list(shared.values())].to(target)
    return len(shared) == len(ours)
