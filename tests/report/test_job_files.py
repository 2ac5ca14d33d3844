import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

from vidoubt.errors import InputError
from vidoubt.report.folders import read_jobs
from vidoubt.report.job import Job, Outcome, job_files


@dataclass(frozen=True, kw_only=True)
class WithCurve(Outcome):
    """Declares no file names."""

    def save(self, folder):
        super().save(folder)
        (folder / "curves").mkdir()
        (folder / "curves/loss.txt").write_text(str(self.metrics))


def job(loss):
    outcome = WithCurve(metrics={"loss": loss}, checkpoint="net.ckpt")
    return Job(launch="now", overrides={}, data="", study="own", outcome=outcome)


def own_files(folder):
    return [path.relative_to(folder).as_posix() for path in job_files(folder, lambda _: Outcome)]


def test_a_job_records_what_it_wrote_and_opens_without_its_class(tmp_path):
    (tmp_path / "notes.txt").write_text("the user's")
    job(0.25).save(tmp_path)
    job(np.float32(0.5)).save(tmp_path)
    replace(job(0), error="the logger failed").save_record(tmp_path)
    assert own_files(tmp_path) == ["curves/loss.txt", "details.json", "metrics.json", "job.json"]
    (loaded,) = read_jobs(tmp_path, lambda _: Outcome)
    assert loaded.outcome == Outcome(metrics={"loss": 0.5}, checkpoint="net.ckpt")


def test_a_job_spares_the_users_file_even_if_it_declared_no_names(tmp_path):
    (tmp_path / "curves").mkdir()
    (tmp_path / "curves/loss.txt").write_text("the user's")
    with pytest.raises(InputError, match=r"loss\.txt"):
        job(1).save(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["curves", "loss.txt"]
    assert (tmp_path / "curves/loss.txt").read_text() == "the user's"


def test_a_record_claims_no_file_outside_its_folder(tmp_path):
    (tmp_path / "thesis.tex").touch()
    (folder := tmp_path / "0").mkdir()
    job(1).save(folder)
    record = json.loads((folder / "job.json").read_text())
    record["files"] = ["../thesis.tex", str(tmp_path / "thesis.tex"), "metrics.json"]
    (folder / "job.json").write_text(json.dumps(record))
    assert own_files(folder) == ["metrics.json", "job.json"]
