import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from samples import write_metaseg

CHECKOUT = Path(__file__).parents[1]


def test_a_wheel_holds_every_file_and_sweeps_outside_the_checkout_with_no_warning(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    clutter = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in ("src", "conf"):
        shutil.copytree(CHECKOUT / folder, source / folder, ignore=clutter)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, source)
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in (("src/vidoubt", "vidoubt"), ("conf", "vidoubt/conf"))
        for path in (source / folder).rglob("*.*")
    }
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("vidoubt/")} == expected
        wheel.extractall(site)

    write_metaseg(tmp_path / "d")
    strict = " ".join(f"-W error::{kind}Warning" for kind in ("Deprecation", "Future", "User"))
    sweep = "-m data=metaseg data.root=d debug=smoke meta=linear logger=none"
    command = f"{strict} -m vidoubt {sweep}"
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, *command.split()], cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("outputs/segment_quality/*/report.html"))) == 1
