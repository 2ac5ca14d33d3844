import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import save_png

PAGE = Path(__file__).parents[2] / "docs/steering.md"
SIZE = (48, 96)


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
    """The manual's example, as a module."""
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    name = f"mine_{tmp_path.name}"
    (tmp_path / f"{name}.py").write_text(example)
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


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("policy=confidence policy.mbps=0.5,0.2", "below the sensor's floor for b, 0.28"),
        ("policy=hybrid policy.mbps=0.5", "use one of confidence, thrifty, learned"),
        ("quality.file=d/a.txt", "a meta model"),
        ("detector={warm:3}", "needs a _target_"),
        ("detector=mine.WarmThings", "settings with a _target_"),
        ("detector={_target_:nowhere.Detector}", "nowhere.Detector cannot be used"),
    ],
)
def test_bad_input_is_refused_before_any_loop(vidoubt, own, tmp_path, command, message):
    assert message in vidoubt(f"{own} cache_dir=own {command}").error
    assert not (tmp_path / "own/close_loop").exists()
