import importlib
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import built, save_png

from vidoubt.store.formats import read_record
from vidoubt.studies.feedback.rollout import close_loop

PAGE = Path(__file__).parents[2] / "docs/steering.md"
SIZE = (48, 96)
MORE = """
class Nothing:
    def __call__(self, detections):
        return detections.scores > 1

class Rows:
    def __call__(self, detections):
        return np.flatnonzero(detections.scores > 0.5)

class Typo:
    def __call__(self, detections):
        return detections.score > 0.5

class Inverted(Policy):
    def __init__(self, invert=True, **kwargs):
        super().__init__(**kwargs)

    def __call__(self, detections):
        return ~super().__call__(detections)

class Steady:
    def __init__(self, mbps, fps):
        self.bits = mbps * 1e6 / fps

    def capture(self, frame, regions):
        return Capture(frame["thermal"], self.bits, regions)
"""


def warm_frames(count, seed):
    """A square that walks, and one that flashes up somewhere else in each frame."""
    rng = np.random.default_rng(seed)
    for time in range(count):
        picture = np.zeros(SIZE, np.uint8)
        picture[4:20, time : time + 16] = 200
        picture[30:40, (x := 14 * (time % 6) + rng.integers(3)) : x + 10] = 200
        yield picture


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The manual's examples and `MORE`, as a module."""
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    name = f"mine_{tmp_path.name}"
    (tmp_path / f"{name}.py").write_text("\n".join([*examples, MORE]))
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module(name)
    del sys.modules[name]


@pytest.fixture
def own(tmp_path, mine):
    for seed, video in enumerate("ab"):
        for time, picture in enumerate(warm_frames(70, seed)):
            save_png(tmp_path / f"d/{video}/{time + 1}.png", picture)
        rows = [f"{time + 1},1,{time},4,16,16\n" for time in range(70)]
        (tmp_path / f"d/{video}.txt").write_text("".join(rows))
    return (
        "-m experiment=feedback data=video data.root=d data.labels=*.txt data.modality=thermal "
        "data.shares={validation:1,held_out:1} film.videos=0 compare_frames=false "
        f"detector={{_target_:{mine.__name__}.WarmThings,warm:150}}"
    )


def test_the_manuals_loop_holds_its_bandwidth(mine):
    pictures = [np.dstack([each] * 3) for each in warm_frames(60, 0)]
    sent, bits = zip(*mine.sent(pictures, mbps=0.5), strict=True)
    assert sum(bits) / 2e6 == pytest.approx(0.5, rel=0.05)
    np.testing.assert_array_equal(sent[-1][4:20, 57:77], pictures[-1][4:20, 57:77])


def test_a_learned_quality_sees_what_the_score_cannot_and_can_be_kept(vidoubt, own):
    run = vidoubt(f"{own} policy=confidence,learned policy.thrift=0 policy.th_worth=0.5")
    plain, learned = run.results.to_dict("records")
    assert np.isnan(learned["score_auroc"])  # All scores are equal.
    assert learned["fn"] == 0
    assert learned["quality_auroc"] > 0.95
    assert learned["regions"] < 1.2 < 2 < plain["regions"]

    no_labels = f"{own} policy=learned policy.thrift=0 policy.th_worth=0.5 data.labels=null"
    assert "quality.file=FILE" in vidoubt(no_labels).error
    again = vidoubt(f"{no_labels} quality.file={run.folder}/1/quality.npz").results
    assert again["mbps"][0] == pytest.approx(learned["mbps"], rel=0.02)
    kept = (given := run.folder / "1/quality.npz").read_bytes()
    in_place = f"{no_labels} hydra.sweep.dir={run.folder} quality.file={given}"
    assert "takes over" in vidoubt(f"{in_place},null").error
    assert not vidoubt(f"{in_place} seed=0,1").error
    assert [path.read_bytes() for path in run.folder.glob("**/1/quality.npz")] == [kept] * 2
    ssd = "experiment=feedback debug=smoke data.size=[64,96]"
    assert "was fitted for" in vidoubt(f"{ssd} quality.file={run.folder}/1/quality.npz").error
    assert "nothing to learn from" in vidoubt(f"{ssd} policy=learned").error


def test_a_sweep_holds_each_bandwidth_beside_its_baseline(vidoubt, own):
    results = vidoubt(f"{own} policy=none,learned policy.mbps=0.4,0.9").results
    assert results["mbps"].tolist() == pytest.approx([1.106, 1.106, 0.4, 0.9], rel=0.03)
    assert (results["mbps_error"][2:] < 0.05).all()
    assert results["mbps_error"][:2].isna().all()


def test_a_file_that_the_detector_names_is_never_served_stale(vidoubt, own, mine, tmp_path):
    with Path(mine.__file__).open("a") as module:
        module.write("\ndef load(at):\n    return WarmThings(int(np.loadtxt(at[0] + '/warm')))\n")
    importlib.reload(mine)
    command, found = own.replace("WarmThings,warm:150", "load,at:[d]"), []
    for level in ("150", "250.0"):
        (tmp_path / "d/warm").write_text(level)
        found.append(vidoubt(f"{command} policy=none").results["tp"][0])
    assert found == [70, 0]


def test_own_policies_run_in_one_sweep_with_ours(vidoubt, own, mine, tmp_path):
    (tmp_path / "conf/policy").mkdir(parents=True)
    (tmp_path / "conf/policy/small.yaml").write_text(f"_target_: {mine.__name__}.Small\n")
    sweep = "policy=floor,confidence,small +policy.max_side=12 policy.th_conf=0.2"
    run = vidoubt(f"{own} {sweep} --config-dir=conf")
    floor, confidence, small = run.results["mbps"]
    assert floor < small < confidence  # Only the flashing square is small.
    assert run.results["policy"].tolist() == ["floor", "confidence", "small"]
    assert read_record(run.folder / "2/details.json")["policy"] == f"{mine.__name__}.Small"

    targets = f"policy._target_={mine.__name__}.Nothing,{mine.__name__}.Inverted"
    assert vidoubt(f"{own} policy=confidence {targets}").results["mbps"].tolist() == [floor] * 2


def test_an_own_sensor_is_held_to_a_bandwidth_or_holds_it_itself(vidoubt, own, mine):
    name, full = mine.__name__, SIZE[0] * SIZE[1] * 8 * 30 / 1e6
    sensor = f"{own} sensor._target_={name}.FewBits +sensor.depth=3"
    baselines = vidoubt(f"{sensor} policy=none,floor").results
    assert baselines["mbps"].tolist() == pytest.approx([full, full * 3 / 8])
    held = vidoubt(f"{sensor} policy._target_={name}.Small policy.mbps=0.7").results
    assert held[["mbps", "val_mbps"]].iloc[0].tolist() == pytest.approx([0.7] * 2, rel=0.03)
    steady = vidoubt(f"{own} sensor._target_={name}.Steady policy.mbps=0.03 policy.th_low=1")
    assert steady.results[["mbps", "mbps_error"]].iloc[0].tolist() == pytest.approx([0.03, 0])


def test_check_finds_a_fault_in_an_own_policy(vidoubt, own, mine):
    check = f"check {own.removeprefix('-m ')} policy._target_={mine.__name__}"
    assert not vidoubt.plain(f"{check}.Small").error
    assert f"{mine.__name__}.py:" in vidoubt.plain(f"{check}.Typo").error


def test_validation_scores_are_the_held_out_scores_of_those_videos(vidoubt, own, tmp_path):
    both = vidoubt(f"{own} policy=confidence")
    metrics = read_record(both.folder / "0/metrics.json")
    shutil.rmtree(tmp_path / "d/b")
    (tmp_path / "d/b.txt").unlink()
    alone = vidoubt(f"{own} policy=confidence data.shares={{held_out:1}}")
    expected = read_record(alone.folder / "0/metrics.json")
    assert {key: metrics[f"val_{key}"] for key in expected} == expected
    assert len(metrics) == 2 * len(expected)
    assert metrics["mbps"] != expected["mbps"]


def test_no_validation_video_is_rated_by_a_model_that_learned_on_it(vidoubt, own, tmp_path):
    """Only the walker is labelled in one video, and only the flashing square in the other."""
    shutil.copytree(tmp_path / "d/a", tmp_path / "d/a2")
    rows = []
    for time, image in enumerate(warm_frames(70, 0)):
        rows.append(f"{time + 1},1,{image[30].argmax()},30,10,10\n")
    (tmp_path / "d/a2.txt").write_text("".join(rows))
    results = vidoubt(f"{own} policy=learned data.shares={{validation:2,held_out:1}}").results
    assert results["val_quality_auroc"][0] < 0.1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("policy=confidence policy.mbps=0.5,0.2", "below the sensor's floor for b, 0.28"),
        ("policy=hybrid policy.mbps=0.5", "use one of confidence, thrifty, learned"),
        ("policy.name=mine", "policy.name should be 'none'"),
        ("+policy.th_hihg=1", "Did you mean policy.th_high?"),
        ("policy._target_=MINE.Small +policy.max_sid=9", "Did you mean policy.max_side?"),
        ("policy._target_=MINE.Small policy.th_low=0.5", "Small does not take it"),
        ("sensor._target_=MINE.FewBits sensor.n_spatial=4", "FewBits does not take it"),
        ("policy._target_=MINE.Gone", "Gone cannot be found"),
        ("policy._target_=MINE.Rows", "Rows must return one bool for each"),
        ("policy._target_=MINE.Typo", "has no attribute 'score'"),
        ("policy._target_=MINE.Nothing policy.mbps=0.5", "a method `worth(detections)`"),
        ("sensor._target_=MINE.Nothing", "a method `capture(frame, regions)`"),
        ("objective=val_map val_scores=false", "needs val_scores=true"),
        ("objective=val_map data.shares={validation:0}", "needs labelled validation videos"),
        ("quality.file=d/a.txt", "a meta model"),
        ("detector={warm:3}", "needs a _target_"),
        ("detector=mine.WarmThings", "be a table"),
        ("detector={_target_:nowhere.Detector}", "nowhere.Detector cannot be found"),
    ],
)
def test_bad_input_is_refused_before_any_loop(vidoubt, own, mine, tmp_path, command, message):
    command = command.replace("MINE", mine.__name__)
    assert message in vidoubt(f"{own} cache_dir=own {command}").error
    assert not built(tmp_path / "own", close_loop)
