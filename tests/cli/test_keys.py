"""Every key takes effect, or is refused by name before any job starts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hydra import compose, initialize_config_module
from hydra.core.hydra_config import HydraConfig
from omegaconf import open_dict
from samples import write_metaseg

from vidoubt.cli.config import open_job
from vidoubt.keys import flat_items

pytestmark = pytest.mark.usefixtures("blank_figures")

SEGMENTS = "experiment=segment_quality"
FEEDBACK = "experiment=feedback"
ACTIONS = "experiment=action_feedback"
STUDIES = [SEGMENTS, FEEDBACK, ACTIONS]
SOFTMAX = "data=metaseg data.root=d debug=smoke meta=linear"


@pytest.fixture
def launch(vidoubt, monkeypatch):
    """Gives the refusal, or else the configs of the jobs, which are not run."""
    jobs = []
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    monkeypatch.setattr("vidoubt.cli.job.run_job", jobs.append)
    monkeypatch.setattr("vidoubt.cli.summary.summarise", lambda config: None)
    monkeypatch.setattr("vidoubt.cli.preflight.Preflight.check_data", lambda self: None)

    def run(command):
        jobs.clear()
        error = vidoubt(command).error
        assert not (error and jobs)
        return error or list(jobs)

    return run


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize(
    "override",
    [
        "+trainer.accumulate_batches=2",
        "+optimiser=adam",
        "+model.foo=1",
    ],
)
def test_an_added_key_is_refused_by_a_launch_and_by_check(vidoubt, launch, study, override):
    message = f"{override[1:].partition('=')[0]} is not a setting of"
    assert message in launch(f"{study} {override}")
    assert message in vidoubt.plain(f"check {study} {override}").error


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("+ckpt_path=last.ckpt", "ckpt_path is not a setting of the segment_quality study."),
        ("-m +histroy=0,1", "Did you mean history?"),
        ("+epochs=3", "Did you mean trainer.epochs?"),
        ("++trainer.epoch=3", "Did you mean trainer.epochs?"),
        ("+trainer={epoch:3}", "Did you mean trainer.epochs?"),
        ("+limit.x=1", "Under limit are frames, values, videos."),
        ("+model.extras={}", "model.extras is not a setting"),
        ("++seed={a:1}", "seed should be an integer, not {'a': 1}."),
        ("history=true", "history should be an integer, not True."),
        ("workers=0", "workers should be greater than or equal to 1 or be -1, not 0."),
        ("baselines=[naive,x]", "baselines[1] should be 'naive', "),
        ("logger=[csv,tensorboard]", "logger takes one option"),
        (
            "-m experiment=policies policy._target_=my_lab.policy.SmallObjects",
            "confidence, false_negative, false_positive, hybrid would all run my_lab",
        ),
        ("~history", "history needs a value."),
        (
            "meta._target_=lost.Model",
            "lost.Model cannot be found. Install lost, or set PYTHONPATH.",
        ),
        ("meta._target_=json.Model", "json.Model cannot be found. json has no Model."),
        ("study._target_=json.loads", "must name a subclass of"),
        ("+tracker.c_nera=3", "Did you mean tracker.c_near?"),
        ("+meta.dept=3", "Did you mean depth?"),
        ("meta=linear +meta.depth=3", "depth is not a setting of vidoubt.meta.linear.Linear"),
        ("split=paper +split.block=10", "split.block is not a setting"),
        ("+data.sise=[8,8]", "size?"),
        ("+data.videos.test=3", "Under data.videos are held_out, train, validation."),
        ("+logger.note=x", "Did you mean logger.notes?"),
        ("+logger.config=x", "logger.config is not a setting"),
        ("+a=1 +b=${a}", "b is not a setting"),
        ("model=ssd", "Choose a model= that suits"),
        (f"{FEEDBACK} +history=1", "history is not a setting of the feedback study"),
        (f"{FEEDBACK} +sensor.x=1", "sensor.x is not a setting"),
        (f"{FEEDBACK} +host.block=10", "host.block is not a setting"),
        (f"{FEEDBACK} +host.sort.x=1", "host.sort.x is not a setting"),
        (f"{FEEDBACK} policy=learned +quality.meta.x=1", "quality.meta.x is not a setting"),
        (f"{ACTIONS} +merge=cluster", "merge is not a setting of the action_feedback study"),
        (f"{ACTIONS} +trainer.frame_step=1", "trainer.frame_step is not a setting"),
    ],
)
def test_a_refusal_names_the_key_and_what_was_meant(launch, command, message):
    assert message in launch(command)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("meta=linear,boosting ++meta.penalties=[1]", "penalties is not a setting"),
        ("+baseline_meta.dept=3", "Did you mean depth?"),
        ("meta=sklearn +meta.regressor.dept=3", "meta.regressor.dept is not a setting"),
        ("trials=5,10", "trials is swept, but changes nothing with dropout=none."),
        ("data=paired_scenes cluster_iou=0.5", "cluster_iou is set, but changes nothing"),
        (f"{FEEDBACK} policy.th_low=0.5,0.7 policy=confidence", "policy.th_low is swept, but"),
        (f"{FEEDBACK} detector={{_target_:builtins.object,x:1}}", "detector.x is not a setting"),
    ],
)
def test_check_refuses_the_keys_that_a_launch_would(vidoubt, command, message):
    assert message in vidoubt.plain(f"check {command}").error


def test_a_key_in_a_users_own_file_is_refused(vidoubt, launch, tmp_path):
    (tmp_path / "own/experiment").mkdir(parents=True)
    (tmp_path / "own/experiment/mine.yaml").write_text("# @package _global_\nmodel: {contxt: 3}")
    command = "experiment=mine --config-dir=own"
    assert "Did you mean model.context?" in launch(command)
    assert "Did you mean model.context?" in vidoubt.plain(f"check {command}").error


@pytest.mark.parametrize(
    "command",
    [
        "+meta.l2_leaf_reg=10 +logger.notes=first",
        "meta=sklearn +meta.regressor.max_depth=2 +meta.classifier.n_estimators=2",
        "meta=linear meta._target_=vidoubt.meta.model.Naive ~meta.penalties",
        "+tag=first hydra.run.dir=outputs/mine/${tag}",
        f"{FEEDBACK} +backbone.options.zero_init_last=false",
        f"{ACTIONS} +tubes.most_per_class=3",
        # A baseline keeps the settings of the runs that it is set beside.
        "dropout=none trials=5 history=0 tracker.c_near=3",
        f"{FEEDBACK} policy=none sensor.n_spatial=4 regions.margin=0.2 policy.th_high=0.5",
    ],
)
def test_keys_that_are_read_or_passed_on_are_accepted(launch, command):
    assert len(jobs := launch(command)) == 1, jobs


@pytest.mark.parametrize("label", ["name", "hydra.run.dir", "+logger.notes"])
def test_a_label_does_not_make_a_setting_of_an_unknown_key(vidoubt, label):
    error = vidoubt(f"+trainer.accumulate=2 {label}=a${{trainer.accumulate}}").error
    assert "trainer.accumulate" in error


def test_a_helper_key_takes_effect_and_is_not_passed_on(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    helpers = "+mine.back=1 history=${mine.back} +tracker.near=7 tracker.c_near=${.near}"
    run = vidoubt(f"{SOFTMAX} {helpers}")
    assert not run.error
    config = json.loads((run.folder / "provenance.json").read_text())["config"]
    assert (config["history"], config["tracker"]["c_near"]) == (1, 7)


@pytest.mark.parametrize(
    ("study", "swept", "reason"),
    [
        (SEGMENTS, "trials=5,10", "with dropout=none"),
        (SEGMENTS, "tracker.c_near=5,10", "with history=0"),
        (SEGMENTS, "tracker={c_near:5},{c_over:0.5}", "with history=0"),
        (SEGMENTS, "model.dropout_rate=0.1,0.2", "with model.train_dropout=none"),
        (SEGMENTS, "trainer.weak_epoch=1,2", "with strength=strong"),
        (SEGMENTS, "workers=1,2", "but the speed"),
        (SEGMENTS, "name=a,b", "as a launch has one value"),
        ("+logger.notes=${mine.lr}", "+mine.lr=0.1,0.01", "but labels"),
        (SEGMENTS, "history=1,1", "as all its values give the same config"),
        ("cell_states=0", "stability_reference=first,last", "with cell_states=0"),
        ("baselines=[naive]", "meta@baseline_meta=linear,boosting", "with these baselines"),
        ("baselines=[] split=paper", "max_history=2,4", "without the u_history baseline"),
        (f"{FEEDBACK} uncertainty=moments", "trials=5,10", "as one pass is made"),
        (f"{FEEDBACK} uncertainty=data", "dropout=none,backbone", "with this uncertainty"),
        (f"{FEEDBACK} trials=5", "cluster_iou=0.5,0.9", "with merge=anchor"),
        (f"{FEEDBACK} policy=none", "sensor=spatial,temporal", "with this policy"),
        (f"{FEEDBACK} policy=none,floor", "regions.margin=0,1", "with this policy"),
        (f"{FEEDBACK} policy=confidence", "policy.scale=frame,classes", "with this policy"),
        (
            f"{FEEDBACK} policy=thrifty policy.mbps=9",
            "policy.th_worth=0.1,0.2",
            "as policy.mbps takes its place",
        ),
        (FEEDBACK, "sensor.n_temporal=2,3", "without temporal control"),
        (FEEDBACK, "quality.frames=10,20", "without policy=learned"),
        (FEEDBACK, "model.backbone_rate=0,1", "without pretrained weights"),
        (ACTIONS, "flow_folder=null,FlowBrox04", "with stream=rgb"),
    ],
)
def test_a_sweep_never_compares_a_run_with_itself(launch, study, swept, reason):
    key = swept.partition("=")[0]
    assert f"{key} is swept, but changes nothing {reason}." in launch(f"-m {study} {swept}")


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("history=0,1 tracker.c_near=5,10", 4),
        ("baselines=[] max_history=2,4", 2),  # It sets the gap.
        # Only one job in the middle reads it.
        (
            f"{FEEDBACK} policy=none,hybrid sensor=spatial,temporal,modality sensor.n_temporal=2,3",
            12,
        ),
    ],
)
def test_a_key_that_some_job_reads_may_be_swept(launch, command, count):
    assert len(jobs := launch(f"-m {command}")) == count, jobs


def test_an_experiment_leaves_out_its_own_idle_key(launch):
    (job,) = launch("-m experiment=policies policy=none")
    assert job.policy.name == "none"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trials=5", "trials is set, but changes nothing with dropout=none."),
        ("limit.values=1", "as the experiment sweeps no key"),
        (f"{SOFTMAX} trainer={{epochs:3}}", "trainer.epochs is set, but"),
        (f"{FEEDBACK} sensor.n_temporal=2", "without temporal control"),
        (f"{FEEDBACK} policy=hybrid meta@quality.meta=boosting", "without policy=learned"),
        (f"{FEEDBACK} detector={{_target_:builtins.object}} trials=5", "with your own detector"),
        (f"{FEEDBACK} detector={{_target_:builtins.object}} backbone=resnet18", "no network is"),
    ],
)
def test_a_single_value_that_must_be_a_mistake_is_refused(launch, tmp_path, command, message):
    write_metaseg(tmp_path / "d")
    assert message in launch(command)


def test_a_model_file_needs_no_key_that_version_0_3_lacked(launch, tmp_path):
    (tmp_path / "own/model").mkdir(parents=True)
    (tmp_path / "own/model/mine.yaml").write_text(
        "{context: 4, features: [8], reach: null, train_dropout: none, dropout_rate: 0.2, "
        "learning_rate: 0.001}"
    )
    (job,) = launch("--config-dir=own model=mine")
    assert (job.model.context, job.model.weight_decay) == (4, 0.01)


def test_each_idle_key_is_one_that_a_study_has(tmp_path, monkeypatch):
    known, idle = set(), set()
    with initialize_config_module("vidoubt.conf"):
        for study in STUDIES:
            config = compose("config", [study, f"cache_dir={tmp_path}"], return_hydra_config=True)
            monkeypatch.setattr(HydraConfig.instance(), "cfg", None)
            HydraConfig.instance().set_config(config)
            with open_dict(config):
                del config["hydra"]
            job = open_job(config)
            known |= {key for key, _ in flat_items(job.values)}
            idle |= {key for each in job.study.idle_keys() for key in each.keys.split()}
    assert "tracker" in idle
    for key in idle - {"data.shares", "optimizer.lr"}:
        assert any(f"{each}.".startswith(f"{key}.") for each in known), key


def test_a_library_that_fails_to_import_is_named(launch, tmp_path, monkeypatch):
    (tmp_path / "unlucky").mkdir()
    (tmp_path / "unlucky/__init__.py").write_text("")
    (tmp_path / "unlucky/reader.py").write_text("raise ImportError('libGL.so.1: cannot open')")
    assert "ImportError: libGL.so.1" in launch("data._target_=unlucky.reader.read")


@pytest.mark.parametrize("command", ["check", "logger=none"])
def test_a_broken_opencv_is_named_and_a_narrow_code_page_is_survived(tmp_path, command):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: σ')", "utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    words = [sys.executable, "-m", "vidoubt", command]
    ran = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    place = tmp_path / "cv2.py"
    assert ran.stderr == f"Error: a library fails to import, at {place}: libGL.so.1: \\u03c3\n"


def test_a_users_target_gets_only_those_keys_of_our_preset_that_it_takes(vidoubt, tmp_path):
    write_metaseg(tmp_path / "d")
    (tmp_path / "my_trees.py").write_text(
        "from vidoubt.meta.boosting import Boosting\n"
        "def trees(depth):\n    return Boosting(depth=depth, iterations=5)"
    )
    command = "data=metaseg data.root=d debug=smoke meta._target_=my_trees.trees"
    run = vidoubt(f"{command} meta.depth=2")
    assert not run.error
    config = json.loads((run.folder / "provenance.json").read_text())["config"]
    assert config["meta"] == {"_target_": "my_trees.trees", "depth": 2}
    assert config["use"]["meta"] == "my_trees.trees"
    assert "meta.rsm is not a setting of my_trees.trees" in vidoubt(f"{command} meta.rsm=1").error
