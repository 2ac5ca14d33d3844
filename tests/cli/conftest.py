import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from PIL import Image

from vidoubt.cli import main as cli


class Finished(NamedTuple):
    error: object
    """What the process would exit with."""
    printed: str
    folder: Path

    @property
    def results(self):
        assert not self.error
        return pd.read_csv(self.folder / "results.csv")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def blank_figures(monkeypatch):
    """Spares the rendering of a report's figures, for tests that are about something else."""

    def save(figure, file, **_):
        Image.new("RGB", (1, 1)).save(file, "png")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", save)


@pytest.fixture
def vidoubt(tmp_path, cache, monkeypatch, capsys):
    """The command, run in this process to spare its imports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "wandb-data"))

    def run(command, *more):
        defaults = [f"cache_dir={cache}", "logger=none", "workers=1"]
        arguments = [*command.split(), *more]
        flags = [each for each in arguments if each.startswith("-")]
        overrides = [each for each in arguments if each not in flags]
        latest = {each.partition("=")[0]: each for each in [*defaults, *overrides]}
        return call([*flags, *latest.values()])

    def call(words):
        monkeypatch.setattr(sys, "argv", ["vidoubt", *words])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        launches = sorted(tmp_path.glob("outputs/*/*"), key=lambda folder: folder.name)
        return Finished(ending.value.code, capsys.readouterr().out, (launches or [None])[-1])

    run.plain = lambda command: call(command.split())
    return run
