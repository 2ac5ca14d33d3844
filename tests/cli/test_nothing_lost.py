"""The user's files stay as they are, and no launch passes earlier results off as its own."""

import json

import pandas as pd
import pytest
from samples import write_metaseg

from vidoubt.cli import sweeper
from vidoubt.report.job import reserved_files
from vidoubt.store.backups import EARLIER
from vidoubt.studies.segment_quality.study import SegmentQuality
from vidoubt.studies.study import stored_study

pytestmark = pytest.mark.usefixtures("blank_figures")

JOB = "data=metaseg data.root=d meta=linear split.count=3 baselines=[] max_history=2"
SWEEP = f"-m {JOB} hydra.sweep.dir=mine"
SINGLE = f"{JOB} hydra.run.dir=mine"


@pytest.fixture(autouse=True)
def data(tmp_path):
    write_metaseg(tmp_path / "d")


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "mine"


def put(path, text="the user's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def current(folder):
    return {name for name in contents(folder) if not name.startswith("earlier/")}


def test_a_report_replaces_only_its_own_unedited_files(vidoubt, tmp_path):
    assert not vidoubt(f"{SWEEP} history=0,1").error
    alone = vidoubt(JOB).folder
    paper = tmp_path / "paper"
    for name in ("results.csv", "table.tex", "cost.csv", "job.json"):
        put(paper / name)
    before = contents(paper)
    error = vidoubt.plain("report mine --out paper").error
    assert "results.csv" in error
    assert "table.tex" in error
    assert contents(paper) == before

    for name in ("results.csv", "table.tex"):
        (paper / name).unlink()
    assert not vidoubt.plain("report mine --out paper").error
    put(paper / "gains.tex", (paper / "gains.tex").read_text() + "% edited")
    assert "gains.tex" in vidoubt.plain("report mine --out paper").error
    assert (paper / "gains.csv").exists()
    assert not vidoubt.plain(f"report {alone} --out paper").error
    assert not (paper / "gains.csv").exists()
    assert (paper / "gains.tex").read_text().endswith("% edited")
    assert (paper / "cost.csv").read_text() == (paper / "job.json").read_text() == "the user's"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (SWEEP, "results.csv"),
        (SWEEP, "table.tex"),
        (SWEEP, "grid.csv"),
        (SWEEP, "launch.json"),
        (SWEEP, "multirun.yaml"),
        (f"{SWEEP} history=0,1", "1/predictions.parquet"),
        (SINGLE, "metrics.json"),
        (SINGLE, "job.json"),
        (SINGLE, ".hydra/config.yaml"),
    ],
)
def test_a_launch_refuses_a_folder_where_the_users_file_is_in_the_way(vidoubt, mine, command, name):
    put(mine / name, "{}")
    assert str(mine / name) in vidoubt(command).error
    assert contents(mine) == {name: b"{}"}


def test_a_job_spares_the_users_file_in_a_folder_named_as_it_starts(vidoubt, mine):
    put(mine / "job_0/metrics.json")
    run = vidoubt(f"{SWEEP} history=0,1", "hydra.sweep.subdir=job_${hydra.job.num}")
    assert "1 of 2 jobs" in run.error
    assert (mine / "job_0/metrics.json").read_text() == "the user's"


def test_a_shorter_rerun_sets_aside_all_of_the_earlier_launch_and_nothing_else(vidoubt, mine):
    theirs = {"main.tex", "2/plot.png", "2024/metrics.json", "notes/job.json"}
    assert not vidoubt(f"{JOB} hydra.run.dir=mine/other").error
    theirs |= current(mine)
    for name in theirs - current(mine):
        put(mine / name, "[]")
    assert not vidoubt(f"{SWEEP} history=0,1,2").error
    before = contents(mine)
    assert not vidoubt(f"{SWEEP} history=2").error

    (earlier,) = mine.glob("earlier/*")
    assert contents(earlier) == {k: v for k, v in before.items() if k not in theirs}
    assert {k: before[k] for k in theirs}.items() <= contents(mine).items()
    assert "1/job.json" in before
    assert not (mine / "1").exists()
    for folder, histories in ((mine, [2]), (earlier, [0, 1, 2])):
        assert not vidoubt.plain(f"report {folder}").error
        assert pd.read_csv(folder / "results.csv")["history"].tolist() == histories


@pytest.mark.parametrize("command", [SWEEP, SINGLE])
@pytest.mark.parametrize("fault", ["refused", "failed", "killed"])
def test_a_rerun_that_fails_leaves_no_results(vidoubt, mine, monkeypatch, command, fault):
    def fail(*_, **__):
        raise KeyboardInterrupt if fault == "killed" else RuntimeError

    assert not vidoubt(command).error
    before = contents(mine)
    with monkeypatch.context() as patch:
        patch.setattr(SegmentQuality, "run", fail)
        assert vidoubt(command + " data.root=nowhere" * (fault == "refused")).error
    results = ("csv", "tex", "html", "parquet", "npz", "metrics.json")
    assert all(any(name.endswith(ending) for name in before) for ending in results)
    assert not [name for name in current(mine) if name.endswith(results)]
    assert vidoubt.plain("report mine").error
    (earlier,) = mine.glob("earlier/*")
    assert contents(earlier) == before

    assert not vidoubt(command).error
    assert contents(mine)["table.csv"] == before["table.csv"]


def test_a_requeued_job_stays_in_its_folder(vidoubt, mine, monkeypatch):
    once, results = sweeper.persist, []

    def twice(*given):
        results.extend([once(*given), once(*given)])
        return results[-1]

    monkeypatch.setattr(sweeper, "persist", twice)
    assert not vidoubt(SWEEP).error
    assert len(results) == 2
    assert not (mine / "0" / EARLIER).exists()
    assert json.loads((mine / "0/job.json").read_text())["error"] is None


@pytest.mark.parametrize("study", ["segment_quality", "feedback", "action_feedback"])
def test_every_file_of_a_job_is_known_as_one(vidoubt, study):
    run = vidoubt(f"-m experiment={study} debug=smoke data.size=[64,96] trainer.epochs=1")
    assert not run.error
    kind = stored_study(study).outcome
    others = set((run.folder / "0").iterdir()) - set(reserved_files(run.folder / "0", kind))
    assert {path.name for path in others} == {".hydra", "vidoubt.log"}
    assert {path.stem for path in run.folder.glob("*.tex")} <= set(kind.REPORT_TABLES)


def test_a_file_beside_a_cache_entrys_own_outlives_a_rebuild_and_pruning(vidoubt, tmp_path):
    assert not vidoubt(f"{JOB} cache_dir=c").error
    (fitted,) = tmp_path.glob("c/fit_meta/*/")
    put(fitted / "notes.txt")
    (fitted / "metrics.json").unlink()
    assert not vidoubt(f"{JOB} cache_dir=c").error
    assert "leaving 0 entries" in vidoubt.plain("cache prune --dir c --days 0").printed
    assert contents(fitted) == {"notes.txt": b"the user's"}
    assert "no cache entries" in vidoubt.plain("cache --dir c").printed
    assert not vidoubt(f"{JOB} cache_dir=c").error
    assert {"notes.txt", "metrics.json"} <= contents(fitted).keys()
