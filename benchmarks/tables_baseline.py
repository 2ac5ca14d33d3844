"""The plain way to fill tables 1 and 2: a loop of scikit-learn, CatBoost and PyTorch fits.

Each has the product's settings, scaling, seeds and early stopping. None of it is slow on purpose:
penalties stop at the first worse one, both linear solvers have Gram matrices, warm starts, float32
and loose tolerances, Adam is fused, and batches are slices of one tensor.
"""

import warnings
from copy import deepcopy

import numpy as np
import torch
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from vidoubt.meta.model import Task


def fit_and_test(name, settings, task, windows, iou, split, seed, threads):
    """The predictions for the split's test rows."""
    parts = [windows[rows] for rows in split]
    if name != "boosting":
        mean, deviation = parts[0].mean(axis=(0, 1)), parts[0].std(axis=(0, 1))
        parts = [((x - mean) / np.where(deviation > 0, deviation, 1)).clip(-6, 6) for x in parts]
    if name != "lstm":
        parts = [x.reshape(len(x), -1) for x in parts]
    targets = [task.target(iou[rows]) for rows in split[:2]]
    fit = {"linear": linear, "boosting": boosting, "mlp": network, "lstm": network}[name]
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        return fit(task, *parts, *targets, seed, threads, **settings).clip(0, 1)


def linear(task, x, x_validation, x_test, y, y_validation, seed, threads, *, penalties):
    def predict(model, x):
        return model.predict_proba(x)[:, 1] if task is Task.CLASSIFY else model.predict(x)

    warnings.simplefilter("ignore", ConvergenceWarning)
    lasso = Lasso(precompute=True, warm_start=True, tol=1e-3)
    logistic = LogisticRegression(l1_ratio=1, solver="newton-cd-gram", warm_start=True, tol=1e-3)
    best_loss, best = np.inf, None
    for penalty in sorted(penalties, reverse=True):
        if task is Task.CLASSIFY:
            model = logistic.set_params(alpha=penalty * len(x)).fit(x, y)
        else:
            model = lasso.set_params(alpha=penalty).fit(x, y)
        loss = task.loss(y_validation, predict(model, x_validation))
        if loss > best_loss:
            break
        best_loss, best = loss, deepcopy(model)
    return predict(best, x_test)


def boosting(task, x, x_validation, x_test, y, y_validation, seed, threads, **settings):
    model = (CatBoostClassifier if task is Task.CLASSIFY else CatBoostRegressor)(
        **settings,
        boost_from_average=True,
        random_seed=seed,
        thread_count=threads,
        allow_writing_files=False,
        silent=True,
    ).fit(x, y, eval_set=(x_validation, y_validation))
    return model.predict_proba(x_test)[:, 1] if task is Task.CLASSIFY else model.predict(x_test)


class LastOutput(nn.LSTM):
    def forward(self, windows):
        return super().forward(windows.flip(1))[0][:, -1]


def network(task, x, x_validation, x_test, y, y_validation, seed, threads, **settings):
    @torch.no_grad()
    def predict(x):
        return model(torch.from_numpy(x)).sigmoid().numpy()

    torch.manual_seed(seed)
    x, y, hidden = torch.from_numpy(x), torch.from_numpy(y), settings["hidden"]
    output = nn.Linear(hidden, 1)
    nn.init.constant_(output.bias, y.mean().logit().item())
    if x.ndim == 3:
        layer = LastOutput(x.shape[2], hidden, batch_first=True)
    else:
        layer = nn.Sequential(nn.Linear(x.shape[1], hidden), nn.ReLU())
    model = nn.Sequential(layer, output, nn.Flatten(0))
    adam = torch.optim.Adam(
        model.parameters(),
        settings["learning_rate"],
        weight_decay=settings["weight_decay"],
        fused=True,
    )
    best_loss, best_epoch, best = np.inf, 0, None
    for epoch in range(settings["epochs"]):
        for batch in torch.randperm(len(x)).split(settings["batch_size"]):
            logits = model(x[batch])
            adam.zero_grad()
            if task is Task.CLASSIFY:
                binary_cross_entropy_with_logits(logits, y[batch]).backward()
            else:
                mse_loss(logits.sigmoid(), y[batch]).backward()
            adam.step()
        loss = task.loss(y_validation, predict(x_validation))
        if loss < best_loss:
            best_loss, best_epoch, best = loss, epoch, deepcopy(model.state_dict())
        elif epoch - best_epoch >= settings["patience"]:
            break
    model.load_state_dict(best)
    return predict(x_test)
