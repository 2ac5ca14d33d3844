import json
import os
import subprocess
import sys
import threading
from typing import ClassVar

import joblib
import pandas as pd
import pytest
from hydra import compose, initialize_config_module
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper
from joblib.externals.loky import get_reusable_executor
from samples import write_label_folder, write_metaseg

from vidoubt import cores
from vidoubt.cli.arguments import readable
from vidoubt.cli.job import run_job
from vidoubt.cli.sweeper import feed_queue

pytestmark = pytest.mark.usefixtures("blank_figures")

SOFTMAX = "-m data=metaseg data.root=d debug=smoke meta=linear"
SPY = """
import os, signal
from pathlib import Path
from vidoubt.meta.linear import Linear

class Spy:
    def __init__(self, penalties, fatal=False):
        self.fatal = fatal

    def fit(self, task, train, validation, seed):
        if len(train.target) > 30:  # Not the launch's own trial.
            if self.fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            with Path("fits").open("a") as fits:
                print(os.environ.get("OMP_NUM_THREADS"), file=fits)
        return Linear(penalties=[0.01 * (1 + seed)]).fit(task, train, validation, seed)
"""


@pytest.fixture(autouse=True)
def fresh_workers():
    """joblib would reuse an earlier test's, which are still in that test's folder."""
    get_reusable_executor(reuse=True).shutdown()


@pytest.fixture
def spied(tmp_path, monkeypatch):
    """A meta model that notes each fit and its share of the cores, or kills its process."""
    (tmp_path / "spy.py").write_text(SPY)
    write_metaseg(tmp_path / "d")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return f"{SOFTMAX} meta._target_=spy.Spy"


def command(arguments, folder):
    words = [sys.executable, "-m", "vidoubt", "logger=none", *arguments.replace("-m ", "").split()]
    return subprocess.Popen([*words, "-m"], cwd=folder)


def test_joblib_trains_on_ddp_inside_a_sweep_with_the_scores_of_a_serial_one(vidoubt, tmp_path):
    write_label_folder(tmp_path / "d", frames=40)
    sweep = (
        "-m debug=smoke meta=linear data=folder data.root=d data.classes=4 horizon=5 "
        "trainer.devices=2 cell_states=0,3"
    )
    serial = vidoubt(f"{sweep} cache_dir=serial").results
    parallel = vidoubt(f"{sweep} cache_dir=own hydra/launcher=joblib hydra.launcher.n_jobs=2")
    pd.testing.assert_frame_equal(
        *(each.drop(columns="cache_dir") for each in (serial, parallel.results)), check_exact=True
    )
    assert len(list(tmp_path.glob("own/train_forecaster/*/strong.ckpt"))) == 1
    assert len(list(tmp_path.glob("outputs/*/*"))) == 2


def test_act_trains_on_two_processes(vidoubt):
    run = vidoubt("experiment=action_feedback debug=smoke data.size=[64,96] trainer.devices=2")
    assert run.results["mbps"][0] > 0


def test_submitit_shares_cores_and_stages_and_outlives_a_lost_job(vidoubt, spied, tmp_path):
    serial = vidoubt(f"{spied} seed=0,1 cache_dir=serial").results
    fits = (tmp_path / "fits").read_text().split()
    (tmp_path / "fits").unlink()
    queued = vidoubt(
        f"{spied} +meta.fatal=true,false seed=0,1 cache_dir=own hydra/launcher=submitit_local"
    )
    assert queued.error.startswith("Error in 2 of 4 jobs: It has not finished")
    results = pd.read_csv(queued.folder / "results.csv")
    assert results["r2"].tolist()[2:] == serial["r2"].tolist()
    assert "meta.fatal=True seed=1" in (queued.folder / "report.html").read_text()
    shares = (tmp_path / "fits").read_text().split()
    assert len(shares) == len(fits)
    assert os.cpu_count() == 1 or max(map(int, shares)) <= os.cpu_count() // 2


def test_joblib_goes_on_after_a_worker_is_killed(vidoubt, spied):
    launcher = "hydra/launcher=joblib hydra.launcher.n_jobs=2"
    run = vidoubt(f"{spied} seed=0,1 +meta.fatal=true,false {launcher} cache_dir=own")
    assert run.error.startswith("Error in 2 of 4 jobs: It has not finished")
    assert pd.read_csv(run.folder / "results.csv")["r2"].notna().tolist() == [0, 1, 0, 1]


def test_a_lone_job_under_joblib_gets_every_core(vidoubt, spied, tmp_path):
    assert not vidoubt(f"{spied} hydra/launcher=joblib cache_dir=own").error
    assert set((tmp_path / "fits").read_text().split()) == {str(joblib.cpu_count())}


def test_a_job_whose_folder_cannot_be_made_spares_the_later_ones(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/1").touch()
    assert "1 of 3 jobs" in vidoubt(f"{SOFTMAX} seed=0,1,2 hydra.sweep.dir=mine").error
    assert pd.read_csv(tmp_path / "mine/results.csv").dropna(subset="r2")["seed"].tolist() == [0, 2]


def test_a_sequel_finds_the_users_own_configs(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    (tmp_path / "own/experiment").mkdir(parents=True)
    (tmp_path / "own/experiment/next.yaml").write_text(
        "# @package _global_\ndefaults: [override /data: metaseg, override /meta: linear]\n"
        "data: {root: d}"
    )
    run = vidoubt(f"{SOFTMAX} then=next --config-dir=own")
    assert not run.error
    assert (run.folder / "next/report.html").exists()


def test_two_sweeps_share_a_cache_and_each_stage_is_built_once(vidoubt, spied, tmp_path):
    alone = vidoubt(f"{spied} seed=0,1 cache_dir=alone").results
    fits = (tmp_path / "fits").read_text()
    (tmp_path / "fits").unlink()
    sweeps = [command(f"{spied} seed=0,1 cache_dir=both", tmp_path) for _ in range(2)]
    assert [sweep.wait() for sweep in sweeps] == [0, 0]
    assert (tmp_path / "fits").read_text() == fits
    tables = [pd.read_csv(path)["r2"].tolist() for path in tmp_path.glob("outputs/*/*/results.csv")]
    assert tables == [alone["r2"].tolist()] * 3


def test_a_killed_sweep_can_be_reported_with_what_it_lacks(vidoubt, spied, tmp_path):
    killed = command(f"{spied} seed=0,1 +meta.fatal=false,true hydra.sweep.dir=cut", tmp_path)
    assert killed.wait() == -9
    errors = vidoubt.plain("report cut").error.splitlines()
    assert errors[0].startswith("Error in 1 of 4 jobs: It has not finished")
    assert errors[1].startswith("Error in 2 of 4 jobs: It left no result")
    assert pd.read_csv(tmp_path / "cut/results.csv")["r2"].notna().tolist() == [1, 0, 0, 0]


def test_a_queue_gets_one_job_for_each_network_first():
    both_training, started = threading.Barrier(2, timeout=10), []

    def launch(batch, number):
        if batch[0][1] == "history=0":
            both_training.wait()
        started.append(number)
        return [number]

    jobs = [[f"seed={seed}", f"history={history}"] for seed in (0, 1) for history in (0, 1, 2)]
    assert sorted(feed_queue(launch, jobs, 10, at_once=9)) == list(range(10, 16))
    assert set(started[:2]) == {10, 13}


def test_jobs_share_the_cores_but_train_as_a_serial_one_would(monkeypatch):
    monkeypatch.setattr(os, "environ", {"MKL_NUM_THREADS": "5"})
    monkeypatch.setattr("joblib.cpu_count", lambda only_physical_cores=False: 12)
    serial = cores.training_threads()
    os.environ |= cores.shared_environment(jobs=4)
    assert (os.environ["OMP_NUM_THREADS"], os.environ["MKL_NUM_THREADS"]) == ("3", "5")
    assert cores.training_threads() == serial == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hydra/launcher=joblib", "Add -m"),
        ("-m hydra/launcher=slurm hydra.launcher.tasks_per_node=4", "trainer.devices=N"),
        ("-m hydra/launcher=submitit_local hydra.launcher.nodes=2", "nodes must stay 1"),
        ("-m experiment=feedback policy=confidence policy.th_high=0.5,0.7", "changes nothing"),
        ("experiment=feedback trainer.devices=12", "at least 24"),
        ("trainer.devices=3", "batch_size=4 must be a multiple of trainer.devices=3"),
        ("experiment=feedback trainer.devices=5", "must be a multiple of trainer.devices=5"),
    ],
)
def test_launches_that_cannot_work_say_what_would(vidoubt, arguments, message):
    assert message in vidoubt(arguments).error


def test_an_experiment_sweeps_without_the_flag(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    (tmp_path / "own/experiment").mkdir(parents=True)
    (tmp_path / "own/experiment/mine.yaml").write_text(
        "# @package _global_\nhydra: {mode: MULTIRUN, sweeper: {params: {seed: '3,4,5'}}}"
    )
    command = f"{SOFTMAX[3:]} experiment=mine --config-dir=own hydra.sweeper.max_batch_size=1"
    run = vidoubt(command)
    assert run.results["seed"].tolist() == [3, 4]
    assert [path.parent.name for path in sorted(run.folder.glob("*/job.json"))] == ["0", "1"]


class Midpoint(Sweeper):
    """Another's sweeper, which runs the middle of an interval."""

    returns: ClassVar[list] = []

    def __init__(self, **settings): ...

    def setup(self, **context):
        self.launcher = Plugins.instance().instantiate_launcher(**context)

    def sweep(self, arguments):
        job = [each.replace("interval(0.2,0.6)", "0.4") for each in arguments]
        self.returns[:] = self.launcher.launch([job], 0)


def test_another_sweeper_gets_its_intervals_and_its_jobs_returns(vidoubt, tmp_path, monkeypatch):
    write_metaseg(tmp_path / "d")
    monkeypatch.setattr("vidoubt.cli.job.run_job", lambda config: run_job(config) or "a score")
    Plugins.instance().register(Midpoint)
    search = f"{SOFTMAX} history=1 tracker.c_over=interval(0.2,0.6)"
    assert "needs a sweeper that draws values" in vidoubt(search).error

    another = f"hydra.sweeper._target_={__name__}.Midpoint"
    assert len(vidoubt(f"{search} {another}").results) == 1
    (returned,) = Midpoint.returns
    assert returned.cfg.tracker.c_over == 0.4
    assert returned.return_value is not None
    untrimmed = vidoubt(f"{SOFTMAX} experiment=history {another}")
    assert "other values of strength, history" in untrimmed.error


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("data.root=/vidéos/nuit", "data.root='/vidéos/nuit'"),
        ("data.root=1.10,2024_01", "data.root='1.10','2024_01'"),
        ("checkpoint=null", "checkpoint=null"),
        ("data.root=clips (2)", "data.root='clips (2)'"),
        ("data.root=été,winter", "data.root='été',winter"),
        ("data.root=l'été [v2]", r"data.root='l\'été [v2]'"),
        ("data.classes=[vélo, car]", "data.classes=['vélo', car]"),
        *((same, same) for same in ("history=range(0,3)", "history=range(x)", "a=b c", "~a", "-m")),
    ],
)
def test_values_are_quoted_only_where_hydra_could_not_read_them(typed, read):
    assert readable(typed) == read


def test_a_slash_in_an_override_makes_no_nested_folder(vidoubt, tmp_path):
    for name in ("a/é (1)", "a/b"):
        write_metaseg(tmp_path / name)
    run = vidoubt(SOFTMAX, "data.root=a/é (1),a/b")
    assert not run.error
    assert sorted(path.parent for path in run.folder.rglob("job.json")) == [
        run.folder / number for number in "01"
    ]


@pytest.mark.parametrize("mode", ["", "-m"])
def test_hydra_interpolations_resolve_in_both_modes(vidoubt, tmp_path, mode):
    write_metaseg(tmp_path / "d")
    run = vidoubt(f"{mode} {SOFTMAX[3:]}", "data.root=${hydra:runtime.cwd}/d")
    assert not run.error
    record = json.loads(next(run.folder.rglob("provenance.json")).read_text())
    assert record["config"]["data"]["root"] == f"{tmp_path}/d"


def test_launches_in_one_second_get_their_own_folders():
    with initialize_config_module("vidoubt.conf"):
        first, second = (compose("config", return_hydra_config=True).hydra.run for _ in range(2))
        assert first.dir != second.dir
