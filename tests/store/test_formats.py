import json

import pandas as pd
import pytest

from vidoubt.errors import InputError
from vidoubt.store.formats import TableWriter, read_record, read_table, write_record


def test_undefined_scores_are_null(tmp_path):
    write_record(tmp_path / "m.json", {"auroc": float("nan"), "acc": 0.5})
    stored = json.loads((tmp_path / "m.json").read_text())
    assert stored == {"format_version": 3, "auroc": None, "acc": 0.5}


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "m.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        read_record(tmp_path / "m.json")


def test_a_foreign_table_is_refused(tmp_path):
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="no format version"):
        read_table(tmp_path / "t.parquet")


def test_appended_rows_come_back_in_order(tmp_path):
    rows = pd.DataFrame({"a": range(500)})
    with TableWriter(tmp_path / "t.parquet") as writer:
        writer.append(rows[:0])
        for start in range(0, 500, 2):
            writer.append(rows[start : start + 2])
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), rows)
