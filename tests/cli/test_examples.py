"""The commands of docs/extending.md, which use the outside package in examples/."""

import json
import re
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("blank_figures")

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
COMMANDS = re.findall(r"^    vidoubt (?!check)(.+)", PAGE, re.MULTILINE)
QUICKER = {"experiment=feedback": "data.size=[64,96]", "study=": "", "": "baselines=[]"}


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    shutil.copytree(ROOT / "examples/conf", tmp_path / "conf")


def test_the_page_uses_every_module_of_the_package():
    texts = [*COMMANDS, *(path.read_text("utf-8") for path in ROOT.glob("examples/conf/*/*"))]
    modules = {path.stem for path in ROOT.glob("examples/my_lab/[!_]*.py")}
    assert set(re.findall(r"my_lab\.(\w+)", " ".join(texts))) == modules != set()


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_runs_the_users_code_to_a_report(vidoubt, command):
    quicker = next(keys for sign, keys in QUICKER.items() if sign in command)
    run = vidoubt(f"{command} debug=smoke {quicker}")
    assert run.results.filter(like="val_").notna().any(axis=1).all()
    used = [json.loads(path.read_bytes()) for path in run.folder.rglob("provenance.json")]
    own = {name for each in used for name in each["own_code"]}
    assert own >= set(re.findall(r"my_lab[\w.]+", command))
    assert own
    assert (run.folder / "report.html").is_file()


def test_check_reads_the_users_data_and_names_a_wrong_argument(vidoubt):
    (command,) = re.findall(r"^    vidoubt (check .+)", PAGE, re.MULTILINE)
    assert "No problems found." in vidoubt.plain(command).printed
    assert "Did you mean model.width?" in vidoubt.plain(f"{command} +model.widht=3").error


def test_a_report_of_a_users_study_runs_none_of_its_code(vidoubt, monkeypatch):
    run = vidoubt("-m --config-dir=conf study=stillness lag=1,4")
    assert run.results["unchanged"][0] > run.results["unchanged"][1]
    monkeypatch.delattr("my_lab.study.Stillness")
    assert "unchanged" in vidoubt.plain(f"report {run.folder}").printed
