"""What the LightningModules share: optimiser and scheduler factories, and safe checkpoints."""

import inspect
import logging
import math
import os
import pickle
import sys
import warnings
from annotationlib import Format
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.plugins import Precision
from pytorch_lightning.utilities import GradClipAlgorithmType
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import CyclicLR, LambdaLR, LRScheduler, OneCycleLR, ReduceLROnPlateau

from vidoubt.errors import InputError
from vidoubt.store.formats import FORMAT_VERSION, VERSION_KEY, check_version

log = logging.getLogger(__name__)

OptimizerFactory = Callable[..., Optimizer]
"""Takes parameter groups: an optimiser's class, or a `partial` of one."""
SchedulerFactory = Callable[..., LRScheduler]
"""Takes an optimiser: a scheduler's class, or a `partial` of one."""
Part = nn.Module | Callable[..., nn.Module]
"""A network of the user's own: an instance, its class, or a `partial` of that."""
ChannelNames = dict[str, tuple[int, list[Hashable]]]
"""By tensor: the axis whose entries depend on the classes, and what each entry stands for."""

OFFERED = {"network": ("classes", "context", "dropout_rate"), "backbone": ("in_channels",)}
"""By part: the arguments that a model gives to the user's network, if it names them."""

_OWN_CLASS = "model_class"
_ARGUMENTS_UNKNOWN = "_arguments_unknown_"
_ANY = "**"
_FACTORIES = ("optimizer", "scheduler")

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
            `OneCycleLR` and `CyclicLR` get the learning rate as `max_lr`, unless they set it.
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
        self.save_hyperparameters(ignore=[*_FACTORIES, *OFFERED], logger=False)
        self._make_optimizer, self._make_scheduler = optimizer, scheduler

    @property
    def trained_on(self) -> frozenset[int]:
        return frozenset(self.hparams["trained_on"])

    @classmethod
    def load(cls, path: Path | str, **arguments: Any) -> Self:
        """Open a checkpoint on the CPU, in eval mode. No code that the file names is run.

        Args:
            arguments: Replace the stored ones. A `network` or `backbone` of your own must be
                given again. Its class is enough if it was trained from a class or a `partial`
                with plain keywords. The keywords of a `partial` given here replace those.
        """
        checkpoint = read_checkpoint(path)
        stored = dict(checkpoint[cls.CHECKPOINT_HYPER_PARAMS_KEY])
        try:
            cls._check_class(checkpoint)
            model = cls(**stored | _with_stored_keywords(arguments, stored))
            model.load_state_dict(checkpoint["state_dict"])
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except (TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:200]
            if changes := ", ".join(_changes(plain(arguments), stored)):
                raise InputError(f"{path} does not fit {changes} ({reason}).") from error
            raise InputError(f"{path} is not {cls.KIND}'s checkpoint ({reason}).") from error
        return model.eval()

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *options: Any, **arguments: Any) -> Self:
        """Lightning's loader. It treats a `network` or `backbone` of your own as `load` does."""
        if any(callable(arguments.get(name)) for name in OFFERED):
            start = checkpoint_path.tell() if hasattr(checkpoint_path, "tell") else None
            stored = read_checkpoint(checkpoint_path)[cls.CHECKPOINT_HYPER_PARAMS_KEY]
            arguments = _with_stored_keywords(arguments, stored)
            if start is not None:
                checkpoint_path.seek(start)
        return super().load_from_checkpoint(checkpoint_path, *options, **arguments)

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
        rate, decay = float(self.hparams["learning_rate"]), float(self.hparams["weight_decay"])
        factory, rates = self._make_optimizer, {"lr": rate, "weight_decay": decay}
        # A subclass may fix the options in its call of `super`, so it must name them itself.
        named = _parameters(factory).keys() & _open_arguments(factory)
        optimizer = factory(
            [{"params": parameters} for parameters in groups.values()],
            **{name: each for name, each in rates.items() if optimizer_takes(factory, name)},
            **{name: each for name, each in self._optimizer_options().items() if name in named},
        )
        for share, group in zip(groups, optimizer.param_groups, strict=True):
            group["lr"] *= share
        if self._make_scheduler is None:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": self._schedule(optimizer, list(groups))}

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
        if isinstance(part, nn.Module) or (isinstance(part, partial) and part.args):
            self.hparams[name][_ARGUMENTS_UNKNOWN] = True

    def _parameter_groups(self) -> dict[float, list[nn.Parameter]]:
        """The trainable parameters, by their share of the learning rate."""
        return {1: [each for each in self.parameters() if each.requires_grad]}

    def _optimizer_options(self) -> dict[str, Any]:
        """Further arguments, for an optimiser that names them."""
        return {}

    def _channel_names(self, hparams: Mapping[str, Any]) -> ChannelNames:
        """Name the class-dependent entries of the tensors, for a model with these `hparams`."""
        return {}

    def _schedule(self, optimizer: Optimizer, shares: Sequence[float]) -> dict[str, Any]:
        """Build Lightning's scheduler config. `shares` are the groups' shares of the rate."""
        factory = self._make_scheduler
        assert factory
        rates, keywords = [each["lr"] for each in optimizer.param_groups], _keywords(factory)
        if has_peak_rate(factory):  # One number for all groups would undo their shares.
            bounds = {
                name: [keywords[name] * share for share in shares]
                for name in ("base_lr", "max_lr")
                if isinstance(keywords.get(name), int | float)
            }
            factory = partial(factory, **{"max_lr": rates} | keywords | bounds)
        config = self._scheduler_config(factory, optimizer)
        starts = [each.get("initial_lr", each["lr"]) for each in optimizer.param_groups]
        if starts != rates and ("max_lr" in keywords or not has_peak_rate(factory)):
            name = type(config["scheduler"]).__name__
            log.warning("%s sets its own learning rates, in place of %g.", name, rates[-1])
        return config

    def _scheduler_config(self, factory: SchedulerFactory, optimizer: Optimizer) -> dict[str, Any]:
        open_ = _open_arguments(factory)
        if "total_steps" in {*open_, *_keywords(factory)} or "T_max" in open_:
            estimate = self.trainer.estimated_stepping_batches  # -1 for a loader without a length
            steps = int(estimate) if 0 < estimate < math.inf else None
            if steps is None and "T_max" in open_:
                raise InputError("This scheduler needs an end. Set max_epochs or max_steps.")
            scheduler = _call(factory, optimizer, total_steps=steps, T_max=steps)
            return {"scheduler": scheduler, "interval": "step"}
        if _makes(factory, ReduceLROnPlateau):
            factory = partial(_call, factory, mode="max")
        if isinstance(scheduler := factory(optimizer), ReduceLROnPlateau):
            # Lightning would step it after the epoch's checkpoint is saved, so that a resumed run
            # would miss a step. `on_validation_end` steps it instead.
            return {"scheduler": scheduler, "monitor": self.MONITOR, "frequency": sys.maxsize}
        return {"scheduler": scheduler, "interval": "epoch"}


def read_checkpoint(path: Path | str | IO[bytes]) -> dict[str, Any]:
    """The content of a model's checkpoint, read without running any code."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a whole, weights-only checkpoint.") from error
    version = checkpoint.get(VERSION_KEY) if isinstance(checkpoint, dict) else None
    check_version(version, Path(str(path)))
    return checkpoint


def build_part(part: Part, **offered: Any) -> nn.Module:
    """The user's network, made with those of the `offered` arguments that it names."""
    return part if isinstance(part, nn.Module) else _call(part, **offered)


def optimizer_takes(factory: OptimizerFactory, name: str) -> bool:
    """Whether a model gives it this argument: one that it names, or may take as `**kwargs`."""
    return name not in _keywords(factory) and bool({name, _ANY} & _open_arguments(factory))


def has_peak_rate(factory: SchedulerFactory) -> bool:
    """Whether the scheduler follows its `max_lr`, and ignores the optimiser's rate."""
    return _makes(factory, OneCycleLR, CyclicLR)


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
            return plain(value.func) | plain(value.keywords)
        case Sequence() | set() | frozenset():
            return list(map(plain, value))
        case _:
            return {"_target_": _name(value if hasattr(value, "__qualname__") else type(value))}


def _with_stored_keywords(
    arguments: Mapping[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """Give each factory of the user's the keywords that it was trained with, unless it has them."""
    completed = dict(arguments)
    for name, offered in OFFERED.items():
        part, record = arguments.get(name), stored.get(name, {})
        if not callable(part) or isinstance(part, nn.Module) or not _is_description(record):
            continue
        skipped = {"_target_", _ARGUMENTS_UNKNOWN, *_keywords(part)}
        left = {key: each for key, each in record.items() if key not in skipped}
        unknown = [key for key, each in left.items() if _has_code(each)]
        known = {key: each for key, each in left.items() if key not in unknown}
        known |= {key: arguments[key] for key in offered if key in arguments and key in known}
        completed[name] = factory = partial(part, **known)
        if record.get(_ARGUMENTS_UNKNOWN):
            unknown = sorted(_open_arguments(factory) - {_ANY, *offered})
        if unknown:
            warnings.warn(
                f"The checkpoint does not hold the values of {', '.join(unknown)} that its {name} "
                f"was trained with, so {record['_target_']} takes its defaults. Give them again: "
                "in an instance, a partial, or the config.",
                stacklevel=3,
            )
    return completed


def _changes(given: Mapping[str, Any], stored: Mapping[str, Any]) -> Iterator[str]:
    """Describe each given argument that differs from the stored one."""
    for name, value in given.items():
        if _is_description(value) and _is_description(stored.get(name)):
            yield from (f"{name}.{each}" for each in _changes(value, stored[name]))
        elif name not in stored:
            yield f"{name}={value}"
        elif str(value) != str(stored[name]):
            yield f"{name}={value} in place of {stored[name]}"


def _is_description(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def _has_code(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return _is_description(value) or any(map(_has_code, inner))


def _name(code: Any) -> str:
    return f"{code.__module__}.{code.__qualname__}"


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("vidoubt.")


def _keywords(factory: Callable[..., Any]) -> dict[str, Any]:
    return getattr(factory, "keywords", {})


def _makes(factory: Callable[..., Any], *kinds: type) -> bool:
    target = getattr(factory, "func", factory)
    return isinstance(target, type) and issubclass(target, kinds)


def _parameters(factory: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters


def _open_arguments(factory: Callable[..., Any]) -> set[str]:
    """The keyword arguments that no `partial` has set, with `_ANY` if it takes any other.

    A class that takes `**kwargs` has those of its bases too.
    """
    bases = getattr(getattr(factory, "func", factory), "__mro__", ())[1:-1]
    names = set()
    for each in (factory, *(base.__init__ for base in bases if base is not Optimizer)):
        found = _parameters(each).values()
        names |= {p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        if not any(p.kind == p.VAR_KEYWORD for p in found):
            break
    else:
        names.add(_ANY)
    return names - {"self", *_keywords(factory)}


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
