"""A shallow MLP and a shallow LSTM in PyTorch, which is imported only to fit, load or predict."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.special import logit

from vidoubt.bounds import Count, NonNegative
from vidoubt.meta.history import Standardiser, Windows, blocks
from vidoubt.meta.model import Arrays, Predictor, Rows, Task, Values, one_torch_thread

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, kw_only=True)
class _Network:
    """The settings and the training loop that both networks share."""

    hidden: Count
    learning_rate: NonNegative
    weight_decay: NonNegative
    batch_size: Count
    epochs: Count
    patience: Count
    is_recurrent: ClassVar[bool]

    def fit(self, task: Task, train: Rows, validation: Rows, seed: int) -> Predictor:
        import torch

        standardise = Standardiser.fit(train.windows)
        inputs = torch.from_numpy(standardise(train.windows))
        target = torch.from_numpy(np.array(train.target, np.float32))
        _, lags, features = inputs.shape
        with one_torch_thread(), _no_subnormals(), torch.random.fork_rng([]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            module = _layers(self.is_recurrent, lags, features, self.hidden)
            mean_target = np.clip(train.target.mean(), 1e-3, 1 - 1e-3)
            torch.nn.init.constant_(module.get_parameter("1.bias"), float(logit(mean_target)))
            network = FittedNetwork(standardise, self.is_recurrent, lags, module)
            optimizer = torch.optim.Adam(
                module.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
            )
            best_loss, best_epoch, best = np.inf, 0, network
            for epoch in range(self.epochs):
                for batch in torch.randperm(len(inputs)).split(self.batch_size):
                    optimizer.zero_grad()
                    logits = network.logits(inputs.index_select(0, batch))
                    _loss(task, logits, target[batch]).backward()
                    optimizer.step()
                loss = task.loss(validation.target, network(validation.windows))
                if loss < best_loss:
                    best_loss, best_epoch, best = loss, epoch, deepcopy(network)
                elif epoch - best_epoch >= self.patience:
                    break
        return best


class MLP(_Network):
    """One hidden ReLU layer on the flattened window, trained by Adam with early stopping.

    Args:
        hidden: Units in the hidden layer.
        learning_rate: Adam's.
        weight_decay: Adam's L2 penalty.
        batch_size: Rows in a step.
        epochs: The maximum. The epoch with the lowest validation loss is kept.
        patience: Epochs without a lower validation loss before training stops.

    >>> model = MLP(hidden=4, learning_rate=0.1, weight_decay=0, batch_size=8, epochs=2, patience=1)
    >>> rows = Rows(np.zeros((16, 2, 3), np.float32), np.full(16, 0.5))
    >>> model.fit(Task.REGRESS, rows, rows, seed=0)(rows.windows).shape
    (16,)
    """

    is_recurrent = False


class LSTM(_Network):
    """One LSTM layer that reads the oldest frame first. It takes the arguments of `MLP`."""

    is_recurrent = True


@dataclass(frozen=True)
class FittedNetwork:
    """A trained network. Its sigmoid output is the probability or the IoU."""

    kind: ClassVar[str] = "network"
    standardise: Standardiser
    is_recurrent: bool
    lags: int
    module: nn.Sequential

    def __call__(self, windows: Windows) -> Values:
        import torch

        parts = (torch.from_numpy(self.standardise(windows[rows])) for rows in blocks(len(windows)))
        # A monitor may be called inside its segmenter's autocast.
        with one_torch_thread(), torch.no_grad(), torch.autocast("cpu", enabled=False):
            return torch.cat([self.logits(part) for part in parts]).sigmoid().numpy()

    def logits(self, inputs: Tensor) -> Tensor:
        """From standardised windows of shape (rows, lags, features) to shape (rows,)."""
        hidden, output = self.module
        if self.is_recurrent:
            _, (last, _) = hidden.get_submodule("lstm")(inputs.transpose(0, 1).flip(0))
            return output(last).view(-1)
        return output(hidden(inputs)).view(-1)

    def arrays(self) -> Arrays:
        weights = {name: values.numpy() for name, values in self.module.state_dict().items()}
        shape = np.array([self.is_recurrent, self.lags, weights["1.weight"].size])
        return self.standardise._asdict() | {"shape": shape} | weights

    @classmethod
    def from_arrays(cls, task: Task, arrays: Arrays) -> Self:
        import torch

        is_recurrent, lags, hidden = arrays["shape"].tolist()
        with torch.random.fork_rng([]):  # New layers draw their first weights.
            module = _layers(is_recurrent, lags, len(arrays["mean"]), hidden)
        module.load_state_dict({name: torch.tensor(arrays[name]) for name in module.state_dict()})
        return cls(Standardiser(arrays["mean"], arrays["scale"]), bool(is_recurrent), lags, module)


def _layers(is_recurrent: bool, lags: int, features: int, hidden: int) -> nn.Sequential:
    """The hidden and output layers, nested so that their weights have the names in a file."""
    from torch import nn

    output = nn.Linear(hidden, 1)
    layer: nn.Module
    if is_recurrent:
        layer = nn.ModuleDict({"lstm": nn.LSTM(features, hidden)})
    else:
        layer = nn.Sequential(nn.Flatten(), nn.Linear(lags * features, hidden), nn.ReLU())
    return nn.Sequential(layer, output).float().cpu()


def _loss(task: Task, logits: Tensor, target: Tensor) -> Tensor:
    from torch.nn import functional

    if task is Task.CLASSIFY:
        return functional.binary_cross_entropy_with_logits(logits, target)
    return functional.mse_loss(logits.sigmoid(), target)


@contextmanager
def _no_subnormals() -> Iterator[None]:
    """Unused weights decay into subnormal numbers, on which many processors are very slow."""
    import torch

    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
