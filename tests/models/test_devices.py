"""Every network gives on a GPU, and on any number of threads, what it gives on one CPU thread.

Training is checked on meta tensors. Inference branches on values, so it has a pretended GPU.
"""

from copy import deepcopy
from dataclasses import astuple
from functools import cache

import numpy as np
import pytest
import torch
from detectors import forecaster, lively, lively_act, texture
from pretend_gpu import CPU, GPU, PretendGPU
from pytorch_lightning import LightningDataModule
from pytorch_lightning.callbacks import LambdaCallback
from samples import label_video
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.data import DataLoader

from vidoubt.boxes.merging import NMS
from vidoubt.models.action_observer import ActionObserver, Meter
from vidoubt.models.multibox import IGNORED, PADDING
from vidoubt.models.observer import Observer
from vidoubt.store.formats import read_record
from vidoubt.training.trainer import train

LABELS = torch.from_numpy(label_video(11, size=(45, 61)))[None]
VIDEO = [np.roll(texture((75, 101)), 2 * time, axis=1) for time in range(2)]
MODES = {
    "moments": {"uncertainty": "moments"},
    "heads": {"uncertainty": "model"},
    "data": {"uncertainty": "data"},
    "network": {"uncertainty": "model", "dropout": "all", "trials": 2},
}


@cache
def model(name):
    return {
        "forecaster": forecaster,
        "ssd": lambda: lively(train_dropout="all"),
        "rgb": lambda: lively_act(aggregator="lstm"),
        "flow": lambda: lively_act(stream="flow", dropout_channels=True),
    }[name]()


@pytest.fixture(params=["pretended", "real"])
def gpu(request, monkeypatch):
    if request.param == "real":
        if not torch.cuda.is_available():
            pytest.skip("no CUDA")
        monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
        yield
        return
    autocast = torch.autocast
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: GPU)
    monkeypatch.setattr(torch, "autocast", lambda _, *args, **kw: autocast("cpu", *args, **kw))
    with PretendGPU():
        yield


def forecast(dropout="none", **hardware):
    fast = model("forecaster").for_inference(**hardware)
    return fast.forecast(LABELS[:, :10], horizon=2, dropout=dropout)


def sights(**settings):
    """The SSD's and a fused ACT's."""
    actions = Meter(ActionObserver(model("rgb"), model("flow"), **settings), trials=1)
    return [list(map(each, VIDEO))[-1] for each in (Observer(model("ssd"), **settings), actions)]


@pytest.fixture(scope="module")
def on_the_cpu():
    return sights(accelerator="cpu", precision="32-true", uncertainty="none")


def batch(name):
    if name == "forecaster":
        return LABELS[:, :-1], LABELS[:, 1:]
    network = model(name).network
    frames = torch.tensor(np.tile(VIDEO, network.backbone.images))
    boxes = torch.tensor([[10.0, 10, 40, 50], [50, 20, 70, 40], [0, 0, 0, 0]])
    labels = torch.tensor([[1, IGNORED, PADDING], [PADDING] * 3])
    return frames if name == "ssd" else frames[:, None], boxes.repeat(2, 1, network.frames), labels


def moved(name, device):
    """The model, a batch for it, and what it logs."""
    module, logged = deepcopy(model(name)).to(device), {}
    module.log = lambda key, value, **_: logged.update({key: value})
    module.log_dict = lambda values, **_: logged.update(values)
    return module, [each.to(device) for each in batch(name)], logged


@pytest.mark.parametrize(
    "mistake",
    [
        lambda features: features + torch.ones(3),
        lambda features: np.asarray(features),
        lambda features: features.double(),
        lambda features: torch.ones(3)[features > 0],
        lambda features: features.normal_(generator=torch.Generator()),
    ],
)
def test_the_pretended_gpu_catches(mistake):
    with PretendGPU(), pytest.raises(AssertionError):
        mistake(2 * torch.ones(3, device=GPU))


@pytest.mark.parametrize(("precision", "error"), [("32-true", 1e-4), ("bf16-mixed", 2e-2)])
def test_forecasts_on_a_gpu(gpu, precision, error):
    ours, expected = forecast(precision=precision), forecast(accelerator="cpu", precision="32-true")
    assert ours.probs.device.type == "cuda"
    torch.testing.assert_close(ours.stability.cpu(), expected.stability, atol=error, rtol=0)
    assert (ours.probs.cpu() - expected.probs).abs().mean() < error
    assert not torch.equal(forecast("all", precision=precision).probs, ours.probs)


@pytest.mark.parametrize(
    ("mode", "precision"), [*((mode, "bf16-mixed") for mode in MODES), ("heads", "32-true")]
)
def test_observers_on_a_gpu(on_the_cpu, gpu, mode, precision):
    ssd, act = sights(precision=precision, **MODES[mode])
    error = 1e-3 if precision == "32-true" else 0.2
    assert ssd.plain.scores[0] == pytest.approx(on_the_cpu[0].plain.scores[0], rel=error)
    assert act.window.scores.max() == pytest.approx(on_the_cpu[1].window.scores.max(), rel=error)
    assert min(ssd.sampled.variance.sum(), act.sampled.variance.sum()) > 0


@pytest.mark.parametrize("name", ["forecaster", "ssd", "rgb", "flow"])
def test_training_and_validation_on_a_gpu(gpu, name):
    scores = []
    for device in (CPU, GPU):
        module, samples, logged = moved(name, device)
        with torch.no_grad():
            module.validation_step([each[:1] for each in samples])
            module.on_validation_epoch_end()
        scores.append(dict(logged))
        module.train().training_step(samples).backward()
        # DDP counts on a gradient for every parameter that learns.
        assert all(each.grad.isfinite().all() for each in module.parameters() if each.requires_grad)
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


def test_moments_and_flops_on_a_gpu_are_the_cpus(gpu):
    settings = {"uncertainty": "moments", "suppression": NMS(score_floor=1e-3)}
    meters = [
        Meter(ActionObserver(model("rgb"), accelerator=each, precision="32-true", **settings), 1)
        for each in ("auto", "cpu")
    ]
    ours, expected = (list(map(meter, VIDEO))[-1].window for meter in meters)
    best = [each.scores.max(axis=1).argmax() for each in (ours, expected)]
    np.testing.assert_allclose(ours.variance[best[0]], expected.variance[best[1]], rtol=1e-2)
    assert meters[0].costs()["gflops_once"] == pytest.approx(meters[1].costs()["gflops_once"])


@pytest.mark.parametrize("name", ["forecaster", "ssd", "rgb"])
def test_the_loss_and_its_gradients_on_a_gpu_are_the_cpus(gpu, name):
    results = []
    for device in (CPU, GPU):
        module, samples, _ = moved(name, device)
        # The two devices draw different random numbers.
        module.train_dropout, module.network.variance_heads = "none", None
        loss = module.training_step(samples)
        loss.backward()
        learning = [each for each in module.parameters() if each.requires_grad]
        results.append((loss.item(), torch.cat([each.grad.cpu().flatten() for each in learning])))
    (expected_loss, expected), (loss, gradients) = results
    assert loss == pytest.approx(expected_loss, rel=1e-3)
    assert (gradients - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("name", ["forecaster", "ssd", "rgb"])
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
def test_killed_training_on_cuda_resumes_to_the_same_weights(name, precision, tmp_path):
    samples = list(zip(*batch(name), strict=True))
    data = LightningDataModule.from_datasets(val_dataset=samples)
    data.train_dataloader = lambda: DataLoader(samples * 12, 2, generator=torch.Generator())

    def weights(folder, *callbacks):
        module = deepcopy(model(name)).train()
        settings = {"max_epochs": 2, "precision": precision, "callbacks": callbacks}
        train(module, data, folder=tmp_path / folder, keep={}, **settings)
        return module.state_dict()

    whole = weights("whole")
    with pytest.raises(ZeroDivisionError):
        weights("cut", LambdaCallback(on_train_batch_end=lambda t, *_: 1 / (t.current_epoch - 1)))
    torch.testing.assert_close(weights("cut"), whole, rtol=0, atol=0)
    assert not all(torch.equal(whole[key], each) for key, each in model(name).named_parameters())
    assert read_record(tmp_path / "whole/training.json")["device"] == "cuda"


class HostTensors(TorchDispatchMode):
    """Notes the operations that touch the CPU's memory or float64, which mps lacks."""

    def __init__(self):
        super().__init__()
        self.faults = set()

    def __torch_dispatch__(self, operation, _, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = filter(torch.is_tensor, tree_leaves((args, kwargs, result)))
        if any((each.is_cpu and each.dim()) or each.dtype == torch.float64 for each in tensors):
            self.faults.add(str(operation))
        return result


def run_without_values(compute):
    """Meta tensors have no values, so whatever would wait for a GPU fails on them."""
    with HostTensors() as mode:
        compute()
    assert not mode.faults


@pytest.mark.parametrize(
    "mistake",
    [
        lambda values: values.sum().item(),
        lambda values: values.nonzero(),
        lambda values: values[values > 0],
        lambda values: values[torch.arange(2)],
        lambda values: torch.rand(3).to(values.device),
        lambda values: values.double(),
    ],
)
def test_meta_tensors_catch(mistake):
    values = torch.ones(3, device="meta")
    run_without_values(lambda: values + 1)
    with pytest.raises((AssertionError, RuntimeError)):
        run_without_values(lambda: mistake(values))


@pytest.mark.parametrize("name", ["forecaster", "ssd", "rgb", "flow"])
def test_a_training_step_never_waits_for_the_device_or_uses_the_cpu(name):
    module, samples, _ = moved(name, torch.device("meta"))
    if name == "forecaster":
        module.context, samples = 3, [each[:, :3] for each in samples]
    run_without_values(lambda: module.train().training_step(samples).backward())
    assert all(each.grad.is_meta for each in module.parameters() if each.requires_grad)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", ["forecaster", "ssd", "rgb"])
def test_networks_train_in_lightnings_true_precisions(name, dtype):
    module, samples, _ = moved(name, CPU)
    samples = [each.to(dtype) if each.is_floating_point() else each for each in samples]
    loss = module.to(dtype).train().training_step(samples)
    loss.backward()
    assert loss.dtype == torch.promote_types(dtype, torch.float32)
    assert all(each.grad.isfinite().all() for each in module.parameters() if each.requires_grad)


@pytest.mark.parametrize(("precision", "error"), [(64, 1e-3), ("bf16-true", 0.2), (16, 0.05)])
def test_inference_takes_lightnings_other_precisions(on_the_cpu, precision, error):
    hardware = {"accelerator": "cpu", "precision": precision}
    for mode in ("heads", "moments"):
        ssd = Observer(model("ssd"), **MODES[mode], **hardware)(VIDEO[-1])
        assert ssd.plain.scores[0] == pytest.approx(on_the_cpu[0].plain.scores[0], rel=error)
        assert ssd.sampled.variance.sum() > 0
    fast, frames = model("forecaster").for_inference(**hardware), LABELS[:, :2]
    difference = fast.forecast(frames).probs - model("forecaster").forecast(frames).probs
    assert difference.abs().max() < error / 10


def on_one_and_two_threads(compute):
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            torch.manual_seed(0)
            results.append(compute())
    finally:
        torch.set_num_threads(before)
    return results


@pytest.mark.parametrize("precision", ["32-true", "auto"])
def test_inference_does_not_depend_on_the_number_of_threads(precision):
    hardware = {"accelerator": "cpu", "precision": precision}
    fast, detector = model("forecaster").for_inference(**hardware), model("ssd")
    observe = Observer(detector, suppression=NMS(score_floor=1e-3), **hardware)

    def compute():
        forecast = fast.forecast(LABELS[:, :2], dropout="all")
        return [each.numpy() for each in forecast], astuple(observe(VIDEO[0]).sampled)

    np.testing.assert_equal(*on_one_and_two_threads(compute))
