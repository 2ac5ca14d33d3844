import re
import subprocess
import sys

import numpy as np
import pytest
from footage_samples import write_frames, write_rows, write_video
from samples import label_video, save_png, softmax_video, write_label_folder, write_npy

from vidoubt.cli.commands import run_check

BOX = (2, 4, 6, 8)
GAPS = "Videos with gaps, which no clip or track crosses:"
ALL_IS_WELL = "No problems found."


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """What went wrong, and what was printed, with single spaces."""
    monkeypatch.chdir(tmp_path)
    return lambda command: (run_check(command.split()), re.sub(" +", " ", capsys.readouterr().out))


@pytest.fixture
def camel(tmp_path):
    for number in (1, 2, 3):
        write_video(tmp_path / f"Seq{number}/IR.mp4")
    write_frames(tmp_path / "Seq4/IR", [1, 2, 3, 7, 8])
    write_rows(tmp_path / "Seq1/Seq1-IR.txt", (1, 1, 1, *BOX), (2, 1, 1, *BOX))
    write_rows(tmp_path / "Seq2/Seq2-IR.txt")
    write_rows(tmp_path / "Seq4/Seq4-IR.txt", (7, 1, 3, *BOX), (8, 1, 3, 900, 900, 5, 5))
    return "data=camel data.root=. data.sequences={train:[1,2],validation:[3],held_out:[4]}"


def test_footage_is_summarised_under_a_sweeps_overrides(check, camel):
    error, printed = check(f"-m {camel} policy.th_high=0.5,0.7")
    assert error is None
    for line in [
        "Camera video (thermal) at 30 frames a second, for experiment=feedback.",
        "train Seq1, Seq2 32x48 2 12 6 0",
        "held_out Seq4 32x48 1 5 5 1",
        "person 2 0 0",
        "car 0 0 1",
        "Classes never seen: bicycle, dog.",
        "Classes in no train video: car.",
        "Videos without a label file: Seq3.",
        "Videos whose labels mark nothing: Seq2.",
        "Seq4-IR.txt: 1 of 2 boxes have no area",
        f"{GAPS} Seq4.",
        ALL_IS_WELL,
    ]:
        assert line in printed


def test_every_fault_of_footage_is_listed_once(check, camel, tmp_path):
    (tmp_path / "Seq1/IR.mp4").write_bytes(b"")
    write_rows(tmp_path / "Seq1/Seq1-IR.txt", (1, 1, 99, *BOX))
    (tmp_path / "Seq2/IR.mp4").write_bytes(b"")
    for number in (2, 8):
        (tmp_path / f"Seq4/IR/{number:06}.png").write_bytes(b"")
    error, printed = check(camel)
    faults = ["5 problems", "line 1: class 99", "Seq1/IR.mp4", "Seq2/IR.mp4", "02.png", "08.png"]
    assert all(fault in line for fault, line in zip(faults, error.splitlines(), strict=True))
    assert ALL_IS_WELL not in printed


def test_labels_give_their_share_of_pixels(check, tmp_path):
    for role, ids in {"train": [0, 0, 0, 1], "val": [0, 255, 1, 1], "test": [1, 1, 1, 1]}.items():
        save_png(tmp_path / role / "1.png", [ids])
    error, printed = check("data=folder data.root=. data.classes=[road,'[b]',car]")
    assert error is None
    for line in ["road 75.00% 25.00% 0", "[b] 25.00% 50.00% 100.00%", "(unlabelled) 0 25.00% 0"]:
        assert line in printed


def test_masks_of_0_and_255_are_one_problem_with_its_remedy(check, tmp_path):
    for at, video in enumerate("abc"):
        save_png(tmp_path / video / "0.png", np.roll([[0, 0, 0, 255]], at))
    command = "data=folder data.root=. data.classes=2"
    error, _ = check(command)
    assert error.startswith("Error: 1 problem")
    error, printed = check(f"{command} {re.search("'(data.mapping=.*)'", error)[1]}")
    assert error is None
    assert "class 1 25.00% 25.00% 25.00%" in printed


def test_shifted_labels_are_one_problem_with_its_remedy(check, tmp_path):
    for number, (probs, truth) in enumerate(zip(*softmax_video(8), strict=True)):
        save_png(tmp_path / f"{number % 2}/{number // 2}.png", truth + 1)
        np.save(f"{number % 2}/{number // 2}.npy", probs)
    error, _ = check("data=npy data.root=.")
    assert error.startswith("Error: 1 problem in the data.\n  The label ids are shifted by +1")
    assert check(f"data=npy data.root=. {re.search("'(data.mapping=.*)'", error)[1]}")[0] is None


def test_stills_are_counted_as_such(check, tmp_path):
    for seed, city in enumerate(["train/ulm/ulm", "val/bonn/bonn"]):
        for number in range(4):
            (labels,) = label_video(1, [seed, number])
            save_png(tmp_path / f"{city}_{number:06}_000019_gtFine_labelTrainIds.png", labels)
    error, printed = check("data=folder data.root=. data.classes=4")
    assert error is None
    assert "train train/ulm 24x32 0 4 stills" in printed
    assert "Held-out stills, which cannot be forecast and have no history: val/bonn." in printed
    assert GAPS not in printed


def test_faults_of_labels_are_listed_within_reason(check, tmp_path):
    write_label_folder(tmp_path)
    for number in range(14):
        save_png(tmp_path / f"clip1/frame_{number}.png", np.full((24, 32), 9))
        save_png(tmp_path / f"clip2/frame_{number}.png", np.zeros((5, 5)))
    error, _ = check("data=folder data.root=. data.classes=4")
    assert error.startswith("Error: 15 problems")
    assert error.count("label 9 at row 0") == 5
    assert error.endswith(
        "video clip2 is 5x5, but without data.size, clip0 is 24x32.\n  and 9 more."
    )


def test_softmax_values_and_missing_labels(check, tmp_path):
    write_npy(tmp_path, frames=5)
    assert check("data=npy data.root=.")[0] is None
    probs = softmax_video(1)[0][0]
    np.save("1.npy", np.log(probs))
    np.save("3.npy", probs * np.nan)
    assert re.search(r"1\.npy: .*logits.*\n.*3\.npy: .*nan", check("data=npy data.root=.")[0])
    for name in ("2.png", "4.png"):
        (tmp_path / name).unlink()
    assert check("data=npy data.root=.")[0].count("has no label PNG") == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("data=camel", "data.root needs a value"),
        ("data=camel data.rot=.", "data.rot"),
        ("data=camel data.root=a,b", "data.root is swept"),
        ("data=action_scenes data.size=[8,5000]", "less than or equal to 4096"),
    ],
)
def test_a_bad_setting_is_named(check, command, message):
    assert message in check(command)[0]


def test_checking_imports_no_torch():
    program = """
import sys
from vidoubt.cli.commands import run_check
for data in ("scenes", "paired_scenes", "action_scenes"):
    assert not run_check([f"data={data}", "limit.videos=1", "limit.frames=1"])
assert "torch" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    studies = re.findall(r"experiment=(\w+)", printed)
    assert studies == ["segment_quality", "feedback", "action_feedback"]


def test_a_launch_finds_a_label_fault_before_training(vidoubt, camel, tmp_path):
    write_rows(tmp_path / "Seq3/Seq3-IR.txt", (1, 1, 1, *BOX))
    write_rows(tmp_path / "Seq2/Seq2-IR.txt", (1, 1, 99, *BOX))
    error = vidoubt(f"-m experiment=feedback debug=smoke backbone=tiny {camel}").error
    assert error.startswith("Error: Seq2/Seq2-IR.txt, line 1: class 99")
