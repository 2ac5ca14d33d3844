"""The models and data modules under a plain Lightning `Trainer`, as in a notebook."""

import pickle
import shutil
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer
from sklearn.metrics import jaccard_score
from torch import nn
from training_samples import camera_set, label_set, small_detector

from vidoubt.errors import InputError
from vidoubt.models.action_detector import ActionDetector
from vidoubt.models.detector import Detector
from vidoubt.models.forecaster import Forecaster
from vidoubt.models.observer import Observer
from vidoubt.studies.own_networks import load_network
from vidoubt.training.datamodules import ActionDataModule, DetectionDataModule, ForecastDataModule

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec)")

STEPS = {"batch_size": 2, "steps_per_epoch": 2}
FRAMES = torch.from_numpy(np.stack([label_set().videos["train"][0].read(n) for n in range(3)]))[
    None
]


class Recent(nn.Module):
    def __init__(self, classes, width=4, has_states=False):
        super().__init__()
        self.embed, self.head = (
            nn.Embedding(classes, width),
            nn.Conv2d(width, classes, 3, padding=1),
        )
        self.has_states = has_states

    def forward(self, frames):
        features = self.embed(frames).cumsum(dim=1)
        logits = self.head(features[:, -1].movedim(-1, 1))
        return (logits, features.mean(dim=-1)) if self.has_states else logits


class RecentForecaster(Forecaster):
    def build_network(self, classes):
        return Recent(classes)


class Pooled(nn.Module):
    """Rounds odd sizes down, and gives a map too fine to be used."""

    def __init__(self, in_channels, width=4):
        super().__init__()
        self.layer = nn.Conv2d(in_channels, width, 1)

    def forward(self, images):
        return {n: nn.functional.max_pool2d(self.layer(images), n) for n in (4, 8, 16)}


def small_forecaster(kind=Forecaster, **changes):
    return kind(**{"data_classes": list("abcd"), "context": 3, "features": [4]} | changes)


def clips():
    return ForecastDataModule(label_set(6), context=3, validation_clips=2, **STEPS)


def images():
    return DetectionDataModule(camera_set(), **STEPS)


def quiet_trainer(**arguments):
    quiet = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    return Trainer(accelerator="cpu", max_epochs=1, **dict.fromkeys(quiet, False), **arguments)


@pytest.fixture
def saved(tmp_path):
    def save(model, data):
        trainer = quiet_trainer(num_sanity_val_steps=0, limit_val_batches=0)
        trainer.fit(model, data)
        trainer.save_checkpoint(tmp_path / "model.ckpt")
        return tmp_path / "model.ckpt"

    return save


@pytest.mark.parametrize(
    ("make_model", "make_data", "predictions"),
    [
        (small_forecaster, clips, 3),
        (small_detector, images, 8),
        (
            partial(small_detector, ActionDetector, frames=3, stream="flow"),
            lambda: ActionDataModule(camera_set(), frames=3, stream="flow", **STEPS),
            4,
        ),
    ],
)
def test_the_whole_round_of_a_lightning_user(tmp_path, make_model, make_data, predictions):
    model, data = pickle.loads(pickle.dumps((make_model(), make_data())))
    trainer, name = quiet_trainer(), model.MONITOR
    trainer.fit(model, data)
    trainer.save_checkpoint(path := tmp_path / "model.ckpt")
    (scores,) = trainer.validate(model, data, verbose=False)
    assert 0 <= trainer.test(model, data, verbose=False)[0][f"test_{name}"] <= 1
    expected = trainer.predict(model, data)
    assert len(expected) == predictions

    assert quiet_trainer().validate(type(model).load(path), data, verbose=False) == [scores]
    for copy in (type(model).load_from_checkpoint(path), pickle.loads(pickle.dumps(model))):
        again = quiet_trainer().predict(copy, pickle.loads(pickle.dumps(data)))
        torch.testing.assert_close(again, expected)


def test_the_test_miou_is_scikit_learns():
    model, data = small_forecaster(), clips()
    (scores,) = quiet_trainer().test(model, data, verbose=False)
    forecasts = np.concatenate(
        [each.probs.argmax(1) for each in quiet_trainer().predict(model, data)]
    )
    targets = np.stack([data.data.videos["held_out"][0].read(number) for number in range(3, 6)])
    expected = jaccard_score(targets.ravel(), forecasts.ravel(), average="macro")
    assert scores["test_miou"] == pytest.approx(expected)


def test_a_plain_trainer_resumes_exactly(tmp_path):
    def fit(epochs, **resume):
        torch.manual_seed(0)
        trainer = Trainer(max_epochs=epochs, default_root_dir=tmp_path, logger=False, devices=1)
        trainer.fit(model := small_forecaster(scheduler=None), clips(), **resume)
        return model.state_dict(), trainer.checkpoint_callback.best_model_path

    torch.testing.assert_close(fit(3, ckpt_path=fit(1)[1])[0], fit(3)[0], rtol=0, atol=0)


def test_a_factorys_own_settings_win_and_are_not_stored(saved):
    optimizer = partial(torch.optim.SGD, lr=0.5, momentum=0.9)
    model = small_detector(
        optimizer=optimizer, scheduler=None, backbone_rate=0.1, weight_decay=0.25
    )
    path = saved(model, images())
    groups = model.trainer.optimizers[0].param_groups
    assert [(each["lr"], each["weight_decay"]) for each in groups] == [(0.05, 0.25), (0.5, 0.25)]
    assert Detector.load(path).hparams["weight_decay"] == 0.25


def test_arguments_that_are_not_plain_data_still_load_safely(saved):
    model = small_forecaster(learning_rate=np.float32(0.5), trained_on=np.arange(2))
    model.hparams["source"] = Path("labels")
    stored = torch.load(saved(model, clips()), weights_only=True)["hyper_parameters"]
    assert [stored[key] for key in ("learning_rate", "trained_on", "source")] == [
        0.5,
        [0, 1],
        "labels",
    ]


@pytest.mark.parametrize(("has_states", "maps"), [(False, 0), (True, 2)])
def test_a_forecasting_network_of_ones_own(saved, has_states, maps):
    model = small_forecaster(network=partial(Recent, width=5, has_states=has_states))
    path = saved(model, clips())
    for load in (Forecaster.load, Forecaster.load_from_checkpoint):
        with pytest.raises(InputError, match=r"model\._target_=.*\.Recent"):
            load(path)
    fast = Forecaster.load(path, network=Recent).for_inference(accelerator="cpu", precision="32")
    probs, stability = fast.forecast(FRAMES, horizon=2)
    fed_back = torch.cat([FRAMES[:, 1:], model(FRAMES).argmax(1, keepdim=True)], dim=1)
    torch.testing.assert_close(probs, model(fed_back).softmax(1))
    assert stability.shape == (1, maps, *FRAMES.shape[2:])


class Tempered(Recent):
    def __init__(self, temperature=1, activation=torch.tanh, **settings):
        super().__init__(**settings)
        self.temperature = temperature


LOADERS = pytest.mark.parametrize("load", [Forecaster.load, Forecaster.load_from_checkpoint])


@LOADERS
def test_given_keywords_beat_stored_ones_which_beat_defaults(saved, load):
    path = saved(small_forecaster(network=partial(Tempered, temperature=3, width=5)), clips())
    assert load(path, network=Tempered).network.temperature == 3
    assert load(path, network=partial(Tempered, temperature=5)).network.temperature == 5
    with path.open("rb") as file:
        assert load(file, network=Tempered).network.temperature == 3
    with pytest.raises(InputError, match=r"does not fit network\.width=6 in place of 5"):
        Forecaster.load(path, network=partial(Tempered, width=6))


@LOADERS
@pytest.mark.parametrize(
    ("network", "unknown"),
    [
        (Tempered(3, classes=4), "activation, has_states, temperature, width"),
        (partial(Tempered, activation=torch.relu), "activation"),
    ],
)
def test_arguments_that_could_not_be_stored_are_asked_for(saved, load, network, unknown):
    path = saved(small_forecaster(network=network), clips())
    with pytest.warns(UserWarning, match=f"values of {unknown} that"):
        load(path, network=Tempered)
    with warnings.catch_warnings(action="error", category=UserWarning):
        load(path, network=network)


class Biased(Forecaster):
    def __init__(self, offset=0.0, **settings):
        super().__init__(**settings)
        self.bias = nn.Parameter(torch.zeros(4, 1, 1))

    def forward(self, frames):
        return super().forward(frames) + self.bias + self.hparams.offset


def test_the_configs_keys_reach_a_stored_subclass(saved):
    path = saved(small_forecaster(Biased, offset=2.0), clips())
    for keys, offset in [({}, 2), ({"offset": 7}, 7)]:
        code = {"model": {"_target_": f"{__name__}.Biased", **keys}}
        assert load_network(Forecaster, path, code).hparams.offset == offset


def test_a_subclasss_forward_trains_and_forecasts(saved):
    saved(model := small_forecaster(Biased, train_dropout="all"), clips())
    assert model.bias.abs().min() > 0
    bare = small_forecaster(train_dropout="all")
    bare.network = model.network
    fast = model.for_inference(accelerator="cpu", precision="32")
    forecasts = []
    for each in (bare, fast):
        torch.manual_seed(0)
        forecasts.append(each.forecast(FRAMES, dropout="all"))
    (probs, stability), found = forecasts
    torch.testing.assert_close(found, ((probs.log() + model.bias).softmax(1), stability))
    half = model.for_inference(accelerator="cpu", precision="bf16-mixed")
    assert half.forecast(FRAMES, horizon=2).probs.dtype == torch.float32


def test_a_subclass_opens_only_through_itself(saved):
    path = saved(small_forecaster(RecentForecaster), clips())
    for load in (Forecaster.load, Forecaster.load_from_checkpoint):
        with pytest.raises(InputError, match="RecentForecaster, and a file never chooses code"):
            load(path)
    assert isinstance(RecentForecaster.load(path).network, Recent)


def test_a_network_that_breaks_the_protocol_is_told_how():
    with pytest.raises(InputError, match=r"`dropout` argument in Recent\.forward"):
        small_forecaster(network=Recent, train_dropout="all")
    with pytest.raises(InputError, match=r"logits of shape \(1, 4, 24, 32\)"):
        small_forecaster(network=Recent(classes=5))(FRAMES)
    with pytest.raises(InputError, match="Identity must give a feature map at stride 8"):
        small_detector(backbone=nn.Identity)


def test_a_backbone_of_ones_own(saved):
    path = saved(small_detector(backbone=partial(Pooled, width=6)), images())
    with pytest.raises(InputError, match=r"backbone\._target_=.*\.Pooled"):
        Detector.load(path)
    model = Detector.load(path, backbone=Pooled)
    maps = model.network.features(torch.zeros(1, 67, 131, 3))
    assert [each.shape[2:] for each in maps] == [(9, 17), (5, 9), (3, 5)]
    Observer(model, accelerator="cpu")(np.zeros((67, 131, 3), np.uint8))
    assert (
        small_detector(
            ActionDetector, backbone=Pooled, stream="flow"
        ).network.backbone.cnn.layer.in_channels
        == 15
    )


def test_fine_tuning_a_detector_keeps_the_classes_that_it_shares(saved):
    old = small_detector(trained_on=[1, 2])
    new = small_detector(classes=["car", "dog", "person"], trained_on=[3])
    left = new.init_from(saved(old, images()))
    assert {name.split(".")[1] for name in left} == {"heads", "variance_heads"}
    assert new.trained_on == {1, 2, 3}
    frames = torch.rand(1, 64, 64, 3) * 255
    before, after = (
        each.outputs(each.features(frames)) for each in (old.network.eval(), new.network.eval())
    )
    torch.testing.assert_close(after[..., [0, 1, 2, 3, 4, 7, 5]], before)


def test_acts_flow_network_starts_from_an_ssds_backbone(saved):
    old, new = small_detector(), small_detector(ActionDetector, frames=3, stream="flow")
    left = new.init_from(saved(old, images()))
    shared = [name for name in new.state_dict() if ".backbone." in name]
    assert [name for name in shared if name in left] == shared[:1]  # It has 15 input channels.
    for name in shared[1:]:
        assert torch.equal(new.state_dict()[name], old.state_dict()[name])


def test_fine_tuning_a_forecaster_follows_its_classes_names(saved):
    old, new = small_forecaster(), small_forecaster(data_classes=list("dcba"))
    path = saved(old, clips())
    assert new.init_from(path) == []
    torch.testing.assert_close(new(3 - FRAMES).flip(1), old(FRAMES))
    with pytest.raises(InputError, match="no weights that fit a detector"):
        small_detector().init_from(path)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(Forecaster, "forecaster"), (Detector, "detector"), (ActionDetector, "action_detector")],
)
def test_lightning_opens_the_checkpoints_of_release_0_3(tmp_path, kind, name):
    shutil.unpack_archive(Path(__file__).parents[1] / "cli/format_1.tar.xz", tmp_path)
    stored = torch.load(path := tmp_path / f"{name}.ckpt", weights_only=True)["state_dict"]
    torch.testing.assert_close(kind.load_from_checkpoint(path).state_dict(), stored)
