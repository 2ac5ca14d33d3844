"""What our LightningModules share: safe, versioned checkpoints and one schedule."""

import math
import pickle
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler

from vidoubt.errors import InputError
from vidoubt.store.formats import FORMAT_VERSION, VERSION_KEY, check_version

_WARM_UP_SHARE = 0.03
_DECAY_SHARE = 0.7
_OPEN_ENDED_WARM_UP_STEPS = 100


class StoredModel(LightningModule):
    """Every argument of a subclass is plain data, so that it loads with `weights_only=True`."""

    KIND: ClassVar[str]

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(f"{path} is not a whole, weights-only checkpoint.") from error
        check_version(stored.get(VERSION_KEY) if isinstance(stored, dict) else None, path)
        try:
            model = cls(**stored[cls.CHECKPOINT_HYPER_PARAMS_KEY])
        except TypeError as error:
            raise InputError(f"{path} is not {cls.KIND}'s checkpoint.") from error
        model.load_state_dict(stored["state_dict"])
        return model.eval()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[VERSION_KEY] = FORMAT_VERSION

    def scheduled(self, optimizer: torch.optim.Optimizer) -> OptimizerLRScheduler:
        """Warm up, hold, then fall to zero. A run with no known last step holds to its end."""
        steps = self.trainer.estimated_stepping_batches

        def share_of_rate(step: int) -> float:
            if not 0 < steps < math.inf:  # Lightning gives -1 for a loader without a length.
                return min((step + 1) / _OPEN_ENDED_WARM_UP_STEPS, 1)
            return min((step + 1) / steps / _WARM_UP_SHARE, 1, (1 - step / steps) / _DECAY_SHARE)

        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share_of_rate)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
