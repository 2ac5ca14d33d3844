"""The linear models and networks, against plain fits and the optimality conditions."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from vidoubt.meta.history import Standardiser
from vidoubt.meta.linear import Linear
from vidoubt.meta.model import Rows, Task
from vidoubt.meta.neural import LSTM, MLP, FittedNetwork

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=(1300, 4, 5))
# Lags resemble each other, as a track's do.
WINDOWS = (7 + (NOISE + NOISE[:, :1]) * [1, 10, 100, 1, 1]).astype(np.float32)
IOU = (0.2 + (NOISE[:, 2, 1] + NOISE[:, 0, 0] ** 3) / 5 + RNG.normal(0, 0.2, 1300)).clip(0, 1)
SCALED = (WINDOWS - WINDOWS.mean(axis=(0, 1))) / WINDOWS.std(axis=(0, 1))
NETWORK = {"learning_rate": 0.01, "weight_decay": 0.01, "batch_size": 300, "patience": 9}


class OldestFirst(nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.lstm = nn.LSTM(features, hidden, batch_first=True)

    def forward(self, windows):
        return self.lstm(windows.flip(1))[0][:, -1]


def torch_network(kind, lags, mean_target):
    output = nn.Linear(6, 1)
    nn.init.constant_(output.bias, np.log(mean_target / (1 - mean_target)))
    if kind is LSTM:
        return nn.Sequential(OldestFirst(5, 6), output, nn.Flatten(0))
    dense = nn.Sequential(nn.Flatten(), nn.Linear(5 * lags, 6), nn.ReLU())
    return nn.Sequential(dense, output, nn.Flatten(0))


@pytest.mark.parametrize("lags", [1, 4])
@pytest.mark.parametrize("task", Task)
@pytest.mark.parametrize("kind", [MLP, LSTM])
def test_a_network_trains_and_is_stored_as_a_plain_pytorch_one(kind, task, lags):
    rows = Rows(WINDOWS[:, :lags], task.target(IOU))
    fitted = kind(**NETWORK, hidden=6, epochs=3).fit(task, rows, rows, seed=5)

    inputs, target = (
        torch.tensor(fitted.standardise(rows.windows)),
        torch.tensor(rows.target).float(),
    )
    torch.manual_seed(5)
    network = torch_network(kind, lags, rows.target.mean())
    adam = torch.optim.Adam(network.parameters(), 0.01, weight_decay=0.01)
    loss = functional.binary_cross_entropy if task is Task.CLASSIFY else functional.mse_loss
    for _ in range(3):
        for batch in torch.randperm(len(inputs)).split(300):
            adam.zero_grad()
            loss(network(inputs[batch]).sigmoid(), target[batch]).backward()
            adam.step()

    weights = {name: values.numpy() for name, values in network.state_dict().items()}
    for name, values in weights.items():
        np.testing.assert_allclose(fitted.arrays()[name], values, atol=1e-5, err_msg=name)
    loaded = FittedNetwork.from_arrays(task, fitted.arrays() | weights)
    np.testing.assert_allclose(loaded(rows.windows), network(inputs).sigmoid().detach(), atol=1e-6)


@pytest.mark.parametrize("kind", [MLP, LSTM])
def test_a_network_neither_changes_nor_heeds_the_callers_torch_state(kind):
    rows, model = Rows(WINDOWS, IOU), kind(**NETWORK, hidden=6, epochs=1)
    expected = model.fit(Task.REGRESS, rows, rows, seed=0)(WINDOWS)
    threads, random_state = torch.get_num_threads(), torch.get_rng_state()
    torch.set_num_threads(3)
    try:
        with torch.no_grad():
            arrays = model.fit(Task.REGRESS, rows, rows, seed=0).arrays()
        with torch.autocast("cpu"):
            predicted = FittedNetwork.from_arrays(Task.REGRESS, arrays)(WINDOWS)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(predicted, expected)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.parametrize("penalties", [[1], [0.01], [0.0003, 0.01, 0.1]])
@pytest.mark.parametrize("task", Task)
def test_a_linear_fit_minimises_the_mean_loss_plus_the_penalty(task, penalties):
    rows, features = Rows(WINDOWS, task.target(IOU)), SCALED.reshape(1300, -1)
    fitted = Linear(penalties=penalties).fit(task, rows, rows, seed=0)
    residuals, penalty = fitted(WINDOWS) - rows.target, min(penalties)
    gradient, is_used = residuals @ features / 1300, fitted.coefficients != 0
    slack = min(penalty / 2, 1e-3)
    assert abs(residuals.mean()) < slack
    assert np.abs(gradient).max() < penalty + slack
    signs = np.sign(fitted.coefficients[is_used])
    np.testing.assert_allclose(gradient[is_used], -penalty * signs, atol=slack)


def test_validation_rows_choose_the_penalty():
    train, validation = Rows(WINDOWS[:25], IOU[:25]), Rows(WINDOWS[25:], IOU[25:])

    def loss(*penalties):
        fitted = Linear(penalties=penalties).fit(Task.REGRESS, train, validation, seed=0)
        return Task.REGRESS.loss(validation.target, fitted(validation.windows))

    assert loss(0.05) < min(loss(5), loss(1e-4))
    assert loss(1e-4, 9, 0.05, 5) == pytest.approx(loss(0.05), rel=1e-2)


@pytest.mark.parametrize("rows", [6, 12, 200, 1300])
def test_separable_classes_and_collinear_lags_are_fitted(rows):
    windows = WINDOWS[:rows, :1, :2].repeat(3, axis=1)
    target = np.float32(windows[:, 0, 0] > np.median(windows[:, 0, 0]))
    both = Rows(windows, target)
    fitted = Linear(penalties=[1e-8]).fit(Task.CLASSIFY, both, both, seed=0)
    assert np.abs(fitted(windows) - target).mean() < 0.02


def test_features_are_standardised_over_rows_and_lags():
    np.testing.assert_allclose(Standardiser.fit(WINDOWS)(WINDOWS), SCALED, atol=1e-4)
    constant = np.full((1000, 3, 1), 0.1, np.float32)
    assert not Standardiser.fit(constant)(constant + 1).any()
