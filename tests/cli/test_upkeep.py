import errno
import json
import os
import shutil
import time
from importlib import metadata

import pandas as pd
import pytest
from samples import write_metaseg

from vidoubt.report import page
from vidoubt.store import entries
from vidoubt.store.upkeep import in_use, list_entries
from vidoubt.studies.segment_quality.outcome import SegmentOutcome

pytestmark = pytest.mark.usefixtures("blank_figures")

SWEEP = "-m data=metaseg data.root=d meta=linear split.count=3 baselines=[] max_history=2"
DAY = 86_400


@pytest.fixture(autouse=True)
def data(tmp_path):
    write_metaseg(tmp_path / "d")


def provenance(run):
    return json.loads((run.folder / "0/provenance.json").read_text())


def full_disk_at(call, function):
    calls = []

    def failing(*arguments):
        calls.append(1)
        if len(calls) == call:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return function(*arguments)

    return failing


def test_a_job_records_its_config_code_packages_and_data(vidoubt, tmp_path):
    run = vidoubt(f"{SWEEP} history=1")
    record = provenance(run)
    assert (record["config"]["history"], record["config"]["split"]["gap"]) == (1, 2)
    assert record["code"]["version"] == metadata.version("vidoubt")
    assert record["packages"]["catboost"] == metadata.version("catboost")
    assert record["data"]["bytes"] == sum(path.stat().st_size for path in tmp_path.glob("d/*"))
    assert record["data"]["fingerprint"][:10] in (run.folder / "report.html").read_text()

    shutil.copytree(tmp_path / "d", tmp_path / "copy")
    assert provenance(vidoubt(f"{SWEEP} data.root=copy"))["data"] == record["data"]
    shutil.copyfile(tmp_path / "d/probs_1.hdf5", tmp_path / "d/probs_2.hdf5")
    changed = vidoubt(f"{SWEEP} history=1")
    assert provenance(changed)["data"]["fingerprint"] != record["data"]["fingerprint"]
    assert changed.results["r2"][0] != run.results["r2"][0]


@pytest.mark.parametrize(("owner", "name"), [(SegmentOutcome, "save"), (entries, "publish")])
def test_a_full_disk_fails_one_job_and_spares_the_rest(vidoubt, monkeypatch, owner, name):
    whole = vidoubt(f"{SWEEP} split.count=3,4,5").results
    assert not vidoubt(f"{SWEEP} seed=9 cache_dir=own").error
    monkeypatch.setattr(owner, name, full_disk_at(2, getattr(owner, name)))
    run = vidoubt(f"{SWEEP} split.count=3,4,5 cache_dir=own")
    assert run.error == "Error in 1 of 3 jobs: OSError: [Errno 28] No space left on device"
    assert "1 job failed" in (run.folder / "report.html").read_text()
    assert pd.read_csv(run.folder / "results.csv")["r2"].isin(whole["r2"]).sum() == 2
    assert vidoubt(f"{SWEEP} split.count=3,4,5 cache_dir=own").results["r2"].equals(whole["r2"])


def test_a_report_lost_to_a_full_disk_is_rebuilt_without_the_cache(vidoubt, tmp_path, monkeypatch):
    whole = vidoubt(f"{SWEEP} history=0,2")
    monkeypatch.setattr(page, "write_whole", full_disk_at(1, page.write_whole))
    cut = vidoubt(f"{SWEEP} history=0,2 cache_dir=own")
    assert cut.error.endswith(f"vidoubt report {cut.folder}")
    shutil.rmtree(tmp_path / "own")
    assert not vidoubt.plain(f"report {cut.folder}").error
    assert (cut.folder / "report.html").read_text() == (whole.folder / "report.html").read_text()


def test_joined_sweeps_give_the_table_of_one_that_swept_them_all(vidoubt, tmp_path):
    whole = vidoubt(f"{SWEEP} history=0,1,2")
    parts = [vidoubt(f"{SWEEP} {part}").folder for part in ("", "history=1,2", "history=2")]
    assert not vidoubt.plain(f"report {' '.join(map(str, parts))} --out joined").error
    assert (tmp_path / "joined/table.csv").read_text() == (whole.folder / "table.csv").read_text()
    assert pd.read_csv(tmp_path / "joined/results.csv")["history"].tolist() == [0, 1, 2]
    assert "would be lost" in vidoubt.plain(f"report {parts[0]} --out {parts[1]}").error


@pytest.mark.parametrize("is_old", [False, True])
def test_sweeps_of_other_or_unknown_data_are_never_pooled(vidoubt, tmp_path, is_old):
    assert not vidoubt(f"{SWEEP} history=0 hydra.sweep.dir=before").error
    for name in ["launch.json", "0/provenance.json"] if is_old else ["../d/probs_0.hdf5"]:
        (tmp_path / "before" / name).unlink()
    assert not vidoubt(f"{SWEEP} history=1 hydra.sweep.dir=after").error
    assert not vidoubt.plain("report before after --out both").error
    assert set(pd.read_csv(tmp_path / "both/table.csv")["sweep"]) == {"before", "after"}


def test_sweeps_from_an_edited_config_file_are_never_pooled(vidoubt, tmp_path):
    (tmp_path / "own/experiment").mkdir(parents=True)
    for history, features in enumerate(["paper", "extended"]):
        text = f"# @package _global_\nfeatures: {features}"
        (tmp_path / "own/experiment/mine.yaml").write_text(text)
        own = f"--config-dir=own experiment=mine hydra.sweep.dir={features}"
        assert not vidoubt(f"{SWEEP} {own} history={history}").error
    assert not vidoubt.plain("report paper extended --out both").error
    assert pd.read_csv(tmp_path / "both/results.csv")["sweep"].tolist() == ["paper", "extended"]


def test_a_folder_used_again_holds_only_the_latest_report(vidoubt, tmp_path):
    assert not vidoubt(f"{SWEEP} history=0,1 hydra.sweep.dir=mine").error
    assert (tmp_path / "mine/gains.csv").exists()
    assert not vidoubt(f"{SWEEP[3:]} history=2 hydra.run.dir=mine").error
    assert not vidoubt.plain("report mine").error
    assert pd.read_csv(tmp_path / "mine/results.csv")["history"].tolist() == [2]
    assert not list(tmp_path.glob("mine/gains.*"))


@pytest.mark.parametrize("name", ["predictions.parquet", "job.json"])
def test_a_damaged_job_is_marked_and_the_rest_reported(vidoubt, name):
    run = vidoubt(f"{SWEEP} seed=0,1")
    os.truncate(run.folder / "0" / name, 100)
    assert "1 of 2 jobs" in vidoubt.plain(f"report {run.folder}").error
    assert pd.read_csv(run.folder / "results.csv").dropna(subset="r2")["seed"].tolist() == [1]
    assert "No job has left a result" in vidoubt.plain("report d").error


@pytest.fixture
def stocked(tmp_path):
    """A cache of 1 kB files, and a folder of the user's that only looks like an entry."""

    def add(stage, file, days, state="finished"):
        folder = tmp_path / "c" / stage / ("a" * entries.KEY_LENGTH)
        workplace = folder.with_suffix(entries.PARTIAL)
        workplace.mkdir(parents=True)
        (workplace / file).write_bytes(bytes(1000))
        if state != "foreign":
            folder.with_suffix(entries.LOCK).touch()
        if state in ("finished", "damaged"):
            entries.publish(workplace, folder)
        if state == "damaged":
            os.truncate(folder / file, 10)
        for path in folder.parent.rglob("*"):
            os.utime(path, (time.time() - days * DAY,) * 2)

    add("network", "strong.ckpt", 90)
    add("training", "weak.ckpt", 80, "unfinished")
    add("old", "table", 40)
    add("recent", "table", 5)
    add("new", "table", 0)
    add("killed", "table", 0, "unfinished")
    add("cut", "table", 0, "damaged")
    add("theirs", "thesis", 99, "foreign")
    return tmp_path / "c"


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("", "network training old recent new"),
        ("--days 30", "network training recent new"),
        ("--gb 0.0000035", "network training new"),
        ("--days 0", "network training"),
        ("--days 85 --checkpoints", "old recent new"),
        ("--gb 0 --checkpoints", ""),
        ("--gb 0 --checkpoints --dry-run", "network training old recent new killed cut"),
    ],
)
def test_pruning(vidoubt, stocked, options, left):
    assert not vidoubt.plain(f"cache prune --dir c {options}").error
    assert {entry.stage for entry in list_entries(stocked)} == set(left.split())
    assert list(stocked.glob("theirs/*/thesis"))


def test_listing_gives_sizes_and_states(vidoubt, stocked):
    *rows, total = vidoubt.plain("cache --dir c").printed.splitlines()[1:]
    assert ["killed", "unfinished", "1", "1.0", "kB"] in [row.split()[:5] for row in rows]
    assert ["cut", "damaged"] in [row.split()[:2] for row in rows]
    assert total.startswith("7 entries, 6.5 kB")
    assert "no cache in" in vidoubt.plain("cache --dir nowhere").error


def test_a_hit_counts_as_use_and_a_running_sweep_stops_pruning(vidoubt, tmp_path):
    assert not vidoubt(f"{SWEEP} cache_dir=c").error
    for path in tmp_path.glob("c/*/*/*"):
        os.utime(path, (time.time() - 9 * DAY,) * 2)
    assert not vidoubt(f"{SWEEP} cache_dir=c").error
    assert "Removed 0 entries" in vidoubt.plain("cache prune --dir c --days 1").printed
    with in_use(tmp_path / "c"):
        assert "A sweep is using" in vidoubt.plain("cache prune --dir c --days 0").error
    assert "leaving 0 entries" in vidoubt.plain("cache prune --dir c --days 0").printed
