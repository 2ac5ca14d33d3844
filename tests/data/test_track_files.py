import motmetrics
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidoubt.arrays import XYXY
from vidoubt.data.footage.rows import read_rows
from vidoubt.data.footage.tracks import read_corner_targets, read_mot_boxes, read_mot_truth
from vidoubt.errors import InputError

COLUMNS = ["frame", "track", "x", "y", "w", "h"]
PIXELS = st.floats(-500, 5000)


def saved(folder, text):
    path = folder / "gt.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@given(
    rows=st.lists(st.tuples(st.integers(1, 10**6), st.integers(-1, 99), *[PIXELS] * 4), max_size=5),
    separator=st.sampled_from(["\t", ",", ", ", ";", " ", "   ", "\xa0"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n", " \n"]),
    bom=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], ["Tracks of Seq 4"], ["# 1 2 3"]]),
    decimal=st.sampled_from(".,"),
    has_header=st.booleans(),
)
def test_every_spelling_gives_the_same_rows(
    tmp_path_factory, rows, separator, ending, bom, title, decimal, has_header
):
    mark = "." if "," in separator else decimal
    lines = [separator.join(str(value).replace(".", mark) for value in row) for row in rows]
    above = [*title, separator.join(COLUMNS)] if has_header else title if rows else []
    path = saved(tmp_path_factory.mktemp("rows"), bom + ending.join(above + lines))
    assert list(read_rows(path, COLUMNS).itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,1,2,3,4,5\n\n2,1,2,x,4,5", "line 3: expected 6 numbers"),
        ("1,1,2,x,4,5\n2,1,2,3,4,5", "line 1: expected 6 numbers"),
        ("1,1,2,3,4,5\n2,1,2", "line 2: expected 6 numbers"),
        ("1,1,2,3,4,5\n2,1,,3,4,5", "line 2"),
        ("1\t1\t\t3\t4\t5\n2\t1\t2\t3\t4\t5", "line 1: expected 6 numbers"),
        ("1,1,2,3,4,5\n2,1,2,3,4,5,,9\n3,1,2,3,4,5", "line 2: expected 6 numbers"),
        ("1,1,2,3,4,5,6\n2,1,2,3,4,5\n3,1,2,3,4,5", "line 1: expected 6 numbers"),
        ("1,1,2,3,4,True", "line 1: expected 6 numbers"),
        ("1,1,2,3,4,5\n2,1,2,3,4,5\x009", "line 2: expected 6 numbers"),
        ("1,1,2,3", "line 1: expected frame track x y w h"),
        ("1,1,2,3,4,5\n2,1,nan,3,4,5", "line 2: a value is too large or not a number"),
        ("1.5,1,2,3,4,5", "line 1: the frame is not a whole number"),
        ("-1,1,2,3,4,5", "line 1: the frame is negative"),
        ("frame,id,x1,y1,x2,y2\n1,1,2,3,4,5", "line 1: the columns must be"),
        ("frame,id,cx,cy,w,h\n1,1,2,3,4,5", "line 1: the columns must be .* has no x"),
        ("frame,id,x,y,w,h\n1,1,2,3,4,5\n1,1,1,200,3,4,5", "line 3: expected a value under each"),
        ("#DIV/0!,1,2,3,4,5\n2,1,2,3,4,5", "line 1: expected 6 numbers"),
        ("1,1,#REF!,#REF!,#REF!,#REF!\n2,1,2,3,4,5", "line 1: expected 6 numbers"),
        ("1\t1\t2\t3\t4\t5\n2\t1\t1,682\t3\t4\t5", "line 2: 1,682 may be 1682"),
        pytest.param("1;1;2;3;4;5\n" * 200 + "2;1;1,682;3;4;5", "line 201: 1,682 may", id="late"),
        ("1;1;2,5;3;4;5\n2;1;1.682;3;4;5", "line 2: 1.682 may be 1682"),
        ("1.5,1,2,3,4,5\n2.5,1,2,3,4,5", r"line 1 \(and 1 more\)"),
        ("<annotations>\n</annotations>", "line 1: expected rows"),
        ("1,1,2,3,4,5".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"gt\.txt.*{message}"):
        read_rows(saved(tmp_path, text), COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "vis,class,conf,bb_height,bb_width,bb_top,bb_left,id,frame\n1,7,0,5,4,3,-2,9,1",
        "frame,id,x,y,w,h,class,conf\n1,9,-2,3,4,5,7,0",
        "frame,id,x,y,w,h,class,conf\n1,9,-2,3,4,5,7,",
        ",frame,id,x,y,w,h,conf,class\n0,1,9,-2,3,4,5,0,7",
        ",0,1,2,3,4,5,6,7,8\n0,1,9,-2,3,4,5,0,7,1",
        'frame,id,x,y,w,h,conf,class,vis,Remarks\n1,9,-2,3,4,5,0,7,1,"left, half hidden"',
        "frame,id,x,y,w,h,conf,class,vis,speed\n1,9,-2,3,4,5,0,7,1,30",
        "Note\tFrame\tID\tLeft (px)\tTop (px)\tW\tH\tConf\tClass\n\t1\t9\t-2\t3\t4\t5\t0\t7",
        "frame,id,x,y,w,h,counts,kind\n1,9,-2,3,4,5,0,7",
        "# frame id x y w h\n1,9,-2,3,4,5,0,7,1",
        "Export of frame data\n```\n1,9,−2,3,4,5,0,7,1\n# checked\n```",
    ],
)
def test_a_header_tells_the_columns(tmp_path, text):
    (box,) = read_mot_truth(saved(tmp_path, text)).to_numpy().tolist()
    assert box == [1, 9, 0, -2, 3, 2, 8, True]


@pytest.mark.parametrize(
    "text",
    [
        "# Format: frame id x y w h conf x y z\n1,7,10,20,30,40,1,-1,-1,-1",
        "# Format: frame id x y w h conf class vis\n1 7 10 20 30 40 1 1 0.5",
        "# MOT format: frame, id, x, y, w, h\n1 7 10 20 30 40 1",
        "# id frame x y w h\n7 1 10 20 30 40",
        "frame,id,x,y,w,h,conf,world_x,world_y,world_z\n1,7,10,20,30,40,1,2.0,3.5,0",
        "frame,id,x,y,w,h,conf,east,north,up\n1,7,10,20,30,40,1,2.0,3.5,0",
        "Unnamed: 0,frame,id,x,y,w,h\n0,1,7,10,20,30,40",
        "frame id x y w h\n1\t7\t10 20 30 40",
        "1;7;10;20;30;40;1.000",
    ],
)
def test_comments_and_loose_headers_move_no_column(tmp_path, text):
    assert read_mot_truth(saved(tmp_path, text)).values.tolist() == [[1, 7, 0, 10, 20, 40, 60, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Format frame id x y w h\n1 7 10 20 30 40 1", "may or may not name the columns"),
        ("id,frame,x,y,w,h,consider,kind,vis\n7,1,10,20,30,40,0,3,1", "'consider' may be MOT's"),
        (",frame,id,x,y,w,h,conf,type,vis\n0,1,7,10,20,30,40,1,3,1", "'type' may be MOT's"),
    ],
)
def test_a_header_that_leaves_doubt_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read_mot_truth(saved(tmp_path, text))


def test_a_stray_quote_in_a_remark_swallows_no_row(tmp_path):
    remarks = ['"left, half', '5" tall', '"a, b,"', "", 'end"']
    rows = [f"{frame},1,2,3,4,5,{remark}" for frame, remark in enumerate(remarks)]
    path = saved(tmp_path, "\n".join(["frame,id,x,y,w,h,note", *rows]))
    assert read_rows(path, COLUMNS)["frame"].to_dict() == {2: 0, 3: 1, 4: 2, 5: 3, 6: 4}


def test_one_late_fraction_shows_that_commas_are_decimal_marks(tmp_path):
    path = saved(tmp_path, "1;1;1,682;3;4;5\n" * 200 + "2;1;2,5;3;4;5")
    assert read_rows(path, COLUMNS)["x"].tolist() == [1.682] * 200 + [2.5]


def test_mot15s_header_names_no_class(tmp_path):
    header = "<frame>, <id>, <bb_left>, <bb_top>, <bb_width>, <bb_height>, <conf>, <x>, <y>, <z>"
    truth = read_mot_truth(saved(tmp_path, f"{header}\n1, 9, 2, 3, 4, 5, 1, 7, 2.5, 0"))
    assert truth.to_numpy().tolist() == [[1, 9, 0, 2, 3, 6, 8, False]]


@pytest.mark.parametrize(
    ("tails", "kept"),
    [
        (["1,-1,-1,-1", "0,-1,-1,-1", "-1,7,2.5,0"], {0: False, 2: False}),
        (["1,1,1", "0,1,1", "0,7,1", "0,3,1", "1,3,1", "0,12,0.5"], {0: False, 2: True, 5: True}),
        (["1,-1,-1", "1,-1,-1"], {0: False, 1: False}),
        (["", ""], {0: False, 1: False}),
    ],
)
def test_mot_flags_and_classes(tmp_path, tails, kept):
    path = saved(tmp_path, "\n".join(f"1,{at},2,3,4,5,{tail}" for at, tail in enumerate(tails)))
    truth = read_mot_truth(path).query("label == 0")
    assert dict(zip(truth["track"], truth["ignored"], strict=True)) == kept
    assert read_mot_boxes(path)[XYXY].to_numpy().tolist() == [[2, 3, 6, 8]] * len(tails)


def test_a_class_that_mot_lacks_is_not_silently_lost(tmp_path):
    with pytest.raises(InputError, match="line 1: MOT's classes"):
        read_mot_truth(saved(tmp_path, "1,1,2,3,4,5,1,0,1"))


def test_sizes_given_as_corners_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: expected x1 y1 x2 y2"):
        read_corner_targets(saved(tmp_path, "1 1 5 5\n20 20 5 5"))


@pytest.mark.parametrize("name", ["TUD-Stadtmitte", "MOT16-09"])
def test_real_truth_agrees_with_motmetrics(shared, name):
    path = shared / "data" / "mot" / name / "gt" / "gt.txt"
    theirs = motmetrics.io.loadtxt(path, fmt="mot15-2D", min_confidence=1)
    ours = read_mot_truth(path).query("not ignored")
    assert list(zip(ours["frame"], ours["track"], strict=True)) == list(theirs.index)
    np.testing.assert_allclose(ours["x1"], theirs["X"] + 1)  # motmetrics moves the origin.
    np.testing.assert_allclose(ours["y2"] - ours["y1"], theirs["Height"])
