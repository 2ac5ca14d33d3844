"""Videos and classes keep the names that their users gave, on frames of odd sizes."""

import html
import io
import json

import pandas as pd
import pytest
from footage_samples import write_frames, write_rows
from matplotlib.text import Text
from rich.console import Console
from samples import write_npy

from vidoubt.cli.commands import run_review
from vidoubt.report.tables import Row, Table, to_frame, to_latex, to_terminal, write_csv

NAMES = ["=1+1", "<b>[b]", r"$\x$ a_b & 50%", "007", "NA", "Straße é"]


def quoted(names):
    return json.dumps(names, ensure_ascii=False).replace("\\\\", "\\")


def in_csv(name):
    return f"'{name}" if name.startswith("=") else name


def read_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def drawn(monkeypatch):
    """The text in charts that is drawn letter for letter, not as a formula."""
    texts, draw = set(), Text.draw

    def noting(text, renderer):
        if not text.get_parse_math():
            texts.add(text.get_text())
        draw(text, renderer)

    monkeypatch.setattr(Text, "draw", noting)
    return texts


def test_segment_quality_and_its_review(vidoubt, tmp_path, capsys):
    for seed, name in enumerate(NAMES):
        write_npy(tmp_path / "mes données" / name, frames=4, seed=seed)
    quick = "data=npy meta=linear baselines=[] split.count=3 max_history=0"
    run = vidoubt(quick, "data.root='mes données'", f"data.classes={quoted(NAMES[:4])}")
    assert not run.error
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "<b>[b]" not in page
    assert all(name in html.unescape(page) for name in NAMES[:4])

    assert not run_review([str(run.folder / "meta_model.npz"), "mes données", "--out", "out"])
    assert set(read_csv("out/frames.csv")["video"]) == set(map(in_csv, NAMES))
    assert set(pd.read_parquet("out/segments.parquet")["video"]) == set(NAMES)
    printed = capsys.readouterr().out
    assert all(f" {name} " in printed for name in NAMES)


def test_feedback(vidoubt, tmp_path, drawn):
    for at, name in enumerate(["!train", "!validation", *NAMES], start=1):
        write_frames(tmp_path / "d" / name, [3 * at, 3 * at + 1], size=(33, 47))
        rows = [(3 * at, id_, 4, 4, 20, 20, 1, id_, 1) for id_ in range(1, len(NAMES) + 1)]
        write_rows(tmp_path / "d" / name / "gt.txt", *rows)
    run = vidoubt(
        "-m experiment=feedback debug=smoke data=video data.root=d data.labels=gt.txt",
        "backbone=tiny",
        "data.shares={train:1,validation:1,held_out:1000}",
        "limit.videos=null",
        f"film.videos={len(NAMES)}",
        f"data.classes={quoted(NAMES)}",
    )
    assert {f"ap_{name}" for name in NAMES} <= set(run.results)
    assert set(NAMES[:3]) <= drawn
    page = (run.folder / "report.html").read_text(encoding="utf-8")
    assert "<b>[b]" not in page
    assert all(name in html.unescape(page) for name in NAMES)


def test_tables(tmp_path):
    names = [*NAMES, "e\N{COMBINING ACUTE ACCENT}--1"]
    rows = [Row([name], []) for name in names]
    table = Table(name="t", title="", note="", label_heads=["video"], number_heads=[], rows=rows)
    write_csv(to_frame(table), tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv")["video"].tolist() == list(map(in_csv, names))
    console = Console(file=io.StringIO())
    console.print(to_terminal(table))
    assert all(name in console.file.getvalue() for name in names)
    assert [line.removesuffix(r" \\") for line in to_latex(table).splitlines()[7:14]] == [
        "=1+1",
        r"\textless{}b\textgreater{}{[}b{]}",
        r"\$\textbackslash{}x\$ a\_b \& 50\%",
        *NAMES[3:],
        "é-{}-1",
    ]
