"""The learning rate under a Lightning `Trainer` of a user's own."""

from functools import partial

import pytest
import torch
from detectors import action_detector, detector, forecaster
from pytorch_lightning import Trainer
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")

STEPS = 120
MODELS = [forecaster, detector, action_detector]


def shares_of_the_rate(model, batches, **limits):
    """At each step, for the optimiser's last group. Only one weight takes part, for speed."""
    shares, weight = [], list(model.parameters())[-1]

    def training_step(batch):
        group = model.optimizers().param_groups[-1]
        shares.append(group["lr"] / model.hparams["learning_rate"])
        model.trainer.should_stop = len(shares) == STEPS
        return weight.sum()

    model.training_step = training_step
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(accelerator="cpu", **quiet, **limits).fit(model, batches)
    return shares


def without_a_length():
    yield from torch.zeros(STEPS)


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize(
    ("batches", "limits"),
    [
        (lambda: torch.zeros(STEPS), {"max_epochs": -1, "max_time": {"hours": 1}}),
        (lambda: torch.zeros(STEPS), {"max_time": {"hours": 1}}),
        (without_a_length, {"max_epochs": 1}),
    ],
)
def test_a_run_of_unknown_length_warms_up_and_holds(make, batches, limits):
    shares = shares_of_the_rate(make(), batches(), **limits)
    assert shares == pytest.approx([step / 100 for step in range(1, 101)] + [1] * 20)


@pytest.mark.parametrize(
    ("make", "batches", "limits"),
    [
        *((make, lambda: torch.zeros(100), {"max_epochs": 1}) for make in MODELS),
        (forecaster, lambda: torch.zeros(30), {"max_steps": 100}),
        (forecaster, without_a_length, {"max_steps": 100, "max_time": {"hours": 1}}),
    ],
)
def test_a_run_of_known_length_warms_up_holds_and_falls(make, batches, limits):
    shares = shares_of_the_rate(make(), batches(), **limits)
    falling = [left / 70 for left in range(70, 0, -1)]
    assert shares == pytest.approx([1 / 3, 2 / 3] + [1] * 28 + falling)


def configured(model):
    model.trainer = Trainer(accelerator="cpu", max_epochs=-1, max_steps=10, logger=False)
    found = model.configure_optimizers()
    return found["optimizer"].param_groups, found["lr_scheduler"]["scheduler"]


def passing_on(base):
    class Passing(base):
        def __init__(self, first, **settings):
            super().__init__(first, **settings)

    return Passing


@pytest.mark.parametrize(
    ("optimizer", "decay"),
    [
        (passing_on(torch.optim.AdamW), 0.25),
        (lambda groups, **settings: torch.optim.SGD(groups, **settings), 0.25),
        (passing_on(torch.optim.Rprop), None),
    ],
)
def test_an_optimiser_with_keywords_gets_the_rate_and_decay(optimizer, decay):
    model = forecaster(optimizer=optimizer, scheduler=None, learning_rate=0.5, weight_decay=0.25)
    (group,) = model.configure_optimizers().param_groups
    assert (group["lr"], group.get("weight_decay")) == (0.5, decay)


@pytest.mark.parametrize(("keywords", "peak"), [({}, 0.5), ({"max_lr": 2}, 2)])
def test_one_cycle_peaks_at_the_rate_or_says_so(caplog, keywords, peak):
    scheduler = partial(passing_on(OneCycleLR), **keywords)
    groups, _ = configured(detector(scheduler=scheduler, learning_rate=0.5, backbone_rate=0.25))
    assert [each["max_lr"] for each in groups] == [peak / 4, peak]
    assert ("sets its own learning rates" in caplog.text) == bool(keywords)


def test_any_plateau_scheduler_seeks_a_higher_score():
    assert configured(forecaster(scheduler=passing_on(ReduceLROnPlateau)))[1].mode == "max"
