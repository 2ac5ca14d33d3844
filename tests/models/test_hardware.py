import subprocess
from types import SimpleNamespace

import pytest
import torch
from pytorch_lightning import Trainer

from vidoubt.cores import TRAINING_THREADS, training_threads
from vidoubt.errors import InputError
from vidoubt.models import hardware
from vidoubt.models.hardware import count_devices, pick_device, pick_memory_format, pick_precision
from vidoubt.store.cache import StageCache
from vidoubt.studies.device import choose_device

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))


@pytest.fixture
def machine(monkeypatch):
    """Sets what torch can use, how many GPUs it counts, its CUDA, and nvidia-smi's driver."""

    def pretend(usable=None, counted=0, cuda="13.2", driver=None):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: usable)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: counted)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answer = subprocess.CompletedProcess([], 0 if driver else 6, driver or "No devices found")
        monkeypatch.setattr(hardware, "shutil", SimpleNamespace(which=str))
        monkeypatch.setattr(hardware, "subprocess", SimpleNamespace(run=lambda *_, **__: answer))
        hardware._warn_once.cache_clear()

    return pretend


@pytest.mark.parametrize("gpu", [CUDA, MPS], ids=str)
def test_lightnings_names_for_a_gpu(machine, gpu):
    machine(gpu, counted=1)
    assert [pick_device(each) for each in ("auto", "gpu", gpu.type, "cpu")] == [gpu] * 3 + [CPU]
    for wrong in ("mps" if gpu == CUDA else "cuda", "gup"):
        with pytest.raises(InputError, match=rf"trainer\.accelerator.*{wrong}"):
            pick_device(wrong)


def test_a_machine_without_a_gpu_uses_its_cpu_quietly(machine, caplog):
    machine()
    assert (pick_device("auto"), caplog.text) == (CPU, "")
    with pytest.raises(InputError, match="gpu, but this machine has none"):
        pick_device("gpu")


@pytest.mark.parametrize("counted", [1, 0], ids=["linux", "windows"])
def test_a_driver_that_is_too_old_is_refused_on_every_launch(machine, tmp_path, counted):
    machine(counted=counted, driver="535.54.03\n")
    for _ in range(2):
        with pytest.raises(InputError, match=r"535\.54\.03.* CUDA 13\.2.*trainer\.accelerator=cpu"):
            choose_device(StageCache(tmp_path), "auto", "auto")
    assert pick_device("cpu") == CPU


def test_a_torch_without_cuda_beside_a_gpu_is_announced_on_every_launch(machine, tmp_path, caplog):
    for launch in (1, 2):
        machine(cuda=None, driver="580.65")
        assert choose_device(StageCache(tmp_path), "auto", "auto")["accelerator"] == "cpu"
        assert caplog.text.count("built without CUDA") == launch


@pytest.mark.parametrize("visible", ["", "-1", "NoDevFiles"])
def test_a_gpu_that_the_user_hid_is_not_missed(machine, monkeypatch, visible):
    machine(driver="535.54.03")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert pick_device("auto") == CPU


@pytest.mark.filterwarnings("ignore:.*historical reasons")
@pytest.mark.parametrize(
    "precision", [None, 32, "32", 64, "64-true", "bf16", "bf16-mixed", "bf16-true", "16-true"]
)
def test_a_precision_has_the_name_that_lightning_gives_it(precision):
    trainer = Trainer(accelerator="cpu", precision=precision, logger=False)
    assert pick_precision(precision, CPU) == trainer.precision


def test_what_mps_cannot_do_is_avoided():
    assert (pick_precision("auto", MPS), pick_precision(16, MPS)) == ("32-true", "16-mixed")
    for wrong in (64, "fp8"):
        with pytest.raises(InputError, match=rf"trainer\.precision.*{wrong}"):
            pick_precision(wrong, MPS)
    formats = list(map(pick_memory_format, (CPU, CUDA, MPS)))
    assert formats == [torch.channels_last] * 2 + [torch.contiguous_format]


def test_devices_are_counted_as_lightning_would(machine):
    machine(CUDA, counted=3)
    asked = ["auto", -1, "-1", 2, "2", "0,1", "1,", [1], [2, 0]]
    assert [count_devices("gpu", each) for each in asked] == [3, 3, 3, 2, 2, 2, 1, 1, 2]
    assert [count_devices("cpu", each) for each in ("auto", 2, "2")] == [1, 2, 2]
    for accelerator, wrong in [*(("auto", e) for e in (4, [3], 0, [], "x", [0, 0])), ("cpu", [1])]:
        with pytest.raises(InputError, match=r"trainer\.devices="):
            count_devices(accelerator, wrong)


def test_openmps_list_of_thread_counts_gives_its_outermost(monkeypatch):
    monkeypatch.delenv(TRAINING_THREADS, raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "4,2")
    assert training_threads() == 4
