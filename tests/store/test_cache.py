import importlib
import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest

from vidoubt.errors import InputError
from vidoubt.store import source
from vidoubt.store.cache import StageCache

OWN_PACKAGES = ("lab", "own", "sizes", "wave")
REMEMBERED = (source._snapshot, source._providers, source._version, source._checksum)

STAGES = """
import time
from vidoubt.store.cache import unkeyed

@unkeyed("calls")
def write(folder, *, calls, text="", parent=None, model=None, fail=None, resume=False):
    from lab.helper import FACTOR
    calls.append(sorted(path.name for path in folder.iterdir()))
    (folder / "out.txt").write_text(text.strip() * FACTOR)
    if resume:
        (folder / "resume").mkdir(exist_ok=True)
    time.sleep(0.02)
    if fail and len(calls) == 1:
        raise {"killed": KeyboardInterrupt, "full": OSError}[fail]
"""


class Lab:
    """A package of stages that a test may edit, as a researcher would between runs."""

    def __init__(self, root):
        self.root, self.calls = root, []
        self.cache = StageCache(root / "cache")
        (root / "lab").mkdir()
        for name, text in {"__init__": "", "stages": STAGES, "helper": "FACTOR = 2"}.items():
            self.edit(name, text)

    def edit(self, module, text):
        self.write(f"lab/{module}.py", textwrap.dedent(text))

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        self.restart()

    def restart(self):
        for remembered in REMEMBERED:
            remembered.cache_clear()
        importlib.invalidate_caches()
        sys.path_importer_cache.clear()
        for name in [name for name in sys.modules if name.partition(".")[0] in OWN_PACKAGES]:
            del sys.modules[name]

    def get(self, **arguments):
        stage = importlib.import_module("lab.stages").write
        return self.cache.run(stage, calls=self.calls, **arguments)

    def text(self, **arguments):
        return (self.get(**arguments) / "out.txt").read_text()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    lab = Lab(tmp_path)
    yield lab
    lab.restart()


def test_builds_once_for_each_setting(lab):
    assert [lab.text(text=text) for text in "aba"] == ["aa", "bb", "aa"]
    assert len(lab.calls) == 2


def test_a_hit_imports_nothing_that_the_stage_would(lab):
    for is_built in (True, False):
        lab.restart()
        lab.get()
        assert ("lab.helper" in sys.modules) == is_built


def test_editing_imported_code_rebuilds(lab):
    lab.get(text="a")
    lab.edit("helper", "FACTOR = 3")
    assert lab.text(text="a") == "aaa"


def test_comments_and_unrelated_code_do_not_rebuild(lab):
    lab.get()
    lab.edit("helper", '"""Said better."""\nFACTOR = (2)  # why')
    lab.edit("meta_model", "DEPTH = 9")
    lab.get()
    assert len(lab.calls) == 1


@pytest.mark.parametrize("nest", [lambda part: part, lambda part: {"parts": [{"first": part}]}])
def test_editing_a_target_rebuilds(lab, nest):
    for depth in (1, 2):
        lab.edit("meta_model", f"class Model: depth = {depth}")
        lab.get(model=nest({"_target_": "lab.meta_model.Model"}))
    assert len(lab.calls) == 2


@pytest.mark.parametrize(
    ("text", "helper"),
    [
        ("import sizes", "sizes.py"),
        ("def fit():\n    from sizes import DEPTH", "sizes.py"),
        ("import relay", "sizes.py"),
        ("import kit.parts.sizes as sizes", "kit/parts/sizes.py"),
        ("from kit import *", "kit/sizes.py"),
        ("try:\n    from . import sizes\nexcept ImportError:\n    import sizes", "sizes.py"),
        ("import importlib\nload = lambda name: importlib.import_module(name)", "sizes.py"),
        ("import sys\nsys.path.append(__file__[:-3] + '_lib')\nimport sizes", "own_lib/sizes.py"),
        ("import wave", "wave.py"),
    ],
)
def test_editing_what_a_target_imports_rebuilds(lab, text, helper):
    lab.write("own.py", text)
    lab.write("relay.py", "import sizes")
    for content in ("DEPTH = 1", "DEPTH = 1  # why", "DEPTH = 20"):
        lab.write(helper, content)
        lab.get(model={"_target_": "own.Model"})
    assert len(lab.calls) == 2


def test_a_script_that_a_target_does_not_import_does_not_rebuild(lab):
    lab.write("own.py", "import json, not_installed, __main__")
    for content in ("A = 1", "A = 2"):
        lab.write("plots.py", content)
        lab.get(model={"_target_": "own.Model"})
    assert len(lab.calls) == 1


def test_a_file_that_a_target_names_rebuilds(lab):
    lab.write("own.py", "")
    for content in ("1", "20"):
        lab.write("weights.txt", content)
        lab.get(model={"_target_": "own.Model", "weights": str(lab.root / "weights.txt")})
    assert len(lab.calls) == 2


def test_a_library_that_a_target_imports_counts_as_installed(lab, monkeypatch):
    def install(name, version, checksum="a", requires=""):
        info = f"site-packages/{name}-1.dist-info"
        lab.write(f"site-packages/{name}.py", "")
        lab.write(f"{info}/METADATA", f"Name: {name}\nVersion: {version}\n{requires}")
        lab.write(f"{info}/RECORD", f"{name}.py,sha256={checksum},0")
        lab.get(model={"_target_": "own.Model"})
        return len(lab.calls)

    monkeypatch.syspath_prepend(lab.root / "site-packages")
    lab.write("own.py", "import trees")
    needs = "Requires-Dist: roots>=1"
    assert install("trees", 1, requires=needs) == 1
    assert install("trees", 1, requires=needs) == 1
    assert install("trees", 2, requires=needs) == 2
    assert install("trees", 2, checksum="b", requires=needs) == 3
    assert install("roots", 5) == 4
    assert install("unrelated", 5) == 4


@pytest.mark.parametrize("is_imported", [False, True])
def test_code_edited_during_a_run_is_never_stored_under_the_wrong_key(lab, is_imported):
    lab.edit("meta_model", "DEPTH = 1")
    lab.get()
    if is_imported:
        importlib.import_module("lab.meta_model")
    (lab.root / "lab" / "meta_model.py").write_text("DEPTH = 2")
    with pytest.raises(InputError, match=r"meta_model\.py was edited"):
        lab.get(model={"_target_": "lab.meta_model.DEPTH"})


@pytest.mark.parametrize("given", ["data", "data/frame"])
def test_a_rewritten_file_rebuilds_even_with_its_old_size_and_date(lab, given):
    (data := lab.root / "data/frame").parent.mkdir()
    data.write_text("1")
    before = data.stat()
    lab.get(parent=lab.root / given)
    data.write_text("2")
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.get(parent=lab.root / given)
    assert len(lab.calls) == 2


def test_later_stages_follow_their_inputs_content(lab):
    first, same, other = (lab.get(text=text) for text in ("a", " a", "b"))
    folders = [lab.get(parent=parent) for parent in (first, same, other)]
    assert folders[0] == folders[1] != folders[2]


@pytest.mark.parametrize(("resume", "found"), [(True, ["out.txt", "resume"]), (False, [])])
def test_an_interrupted_build_finds_its_files_only_if_it_can_resume(lab, resume, found):
    with pytest.raises(KeyboardInterrupt):
        lab.get(fail="killed", resume=resume)
    finished = lab.get(fail="killed", resume=resume)
    assert lab.calls == [[], found]
    assert sorted(path.name for path in finished.iterdir()) == ["manifest.json", "out.txt"]


def test_a_failed_build_gives_its_disk_space_back(lab):
    with pytest.raises(OSError, match=r"^$"):
        lab.get(fail="full")
    assert not list(lab.cache.root.rglob("out.txt"))
    lab.get(fail="full")  # It fails only once.
    assert list(lab.cache.root.rglob("out.txt"))


def test_upgrading_a_numerical_library_rebuilds_only_what_imports_it(lab, monkeypatch):
    lab.edit("helper", "import numpy\nFACTOR = 2")
    counts = []
    for versions in ({}, {"catboost": "9"}, {"numpy": "9"}):
        monkeypatch.setattr(source, "_version", versions.get)
        lab.get()
        counts.append(len(lab.calls))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("name", ["out.txt", "manifest.json"])
@pytest.mark.parametrize("size", [0, 3])
def test_a_truncated_entry_is_rebuilt(lab, name, size):
    os.truncate(lab.get(text="abc") / name, size)
    assert (lab.text(text="abc"), len(lab.calls)) == ("abcabc", 2)


def test_parallel_jobs_share_one_build(lab):
    with ThreadPoolExecutor(4) as threads:
        texts = list(threads.map(lambda _: lab.text(text="a"), range(4)))
    assert (texts, len(lab.calls)) == (["aa"] * 4, 1)


def test_a_closure_is_refused_as_its_variables_are_in_no_key(lab):
    with pytest.raises(TypeError, match="module-level function"):
        lab.cache.run(lambda folder: (folder / "out.txt").write_text(lab.root.name))


def test_editing_a_function_that_hydra_fetches_rebuilds(lab):
    for content in ("def rule(): return 1", "def rule(): return 20"):
        lab.write("own.py", content)
        lab.get(model={"_target_": "hydra.utils.get_method", "path": "own.rule"})
    assert len(lab.calls) == 2


def test_an_argument_that_cannot_be_keyed_is_refused(lab):
    with pytest.raises(TypeError, match="not a set"):
        lab.get(model={1, 2})
