"""Tell the files of a report from the user's, and replace only the former."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from vidoubt.report.job import RECORD
from vidoubt.report.tables import TableName
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record_if_any, write_record
from vidoubt.store.keeping import refuse_to_replace, set_aside

PLAN = "launch.json"
PAGE = "report.html"
RESULTS = "results.csv"
LEDGER = ".vidoubt-report.json"
"""The checksums of the files that the report wrote."""

_TABLES = get_args(TableName)
_SECONDS_TO_COPY = 60


def table_files(names: Iterable[str]) -> list[str]:
    return [f"{name}.{kind}" for name in names for kind in ("csv", "tex")]


def report_files(folder: Path) -> list[Path]:
    """Those that a report wrote, and that nobody has edited since."""
    if not (ledger := read_record_if_any(folder / LEDGER)):
        return _format_1_files(folder)
    return [
        path
        for name, digest in ledger["files"].items()
        if _is_plain(path := folder / Path(name).name) and file_digest(path) == digest
    ]


def check_room(folder: Path) -> None:
    """Refuses a folder where any report might overwrite a file of the user's."""
    _refuse_foreign(folder, [PAGE, RESULTS, *table_files(_TABLES)])


@contextmanager
def replacing_report(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """A folder to write the `names` in, which then take the place of the whole earlier report."""
    earlier = _refuse_foreign(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".vidoubt-", dir=folder) as workplace:
        yield Path(workplace)
        if earlier and not read_record_if_any(folder / LEDGER):
            # Without checksums, an edit could go unseen.
            print(f"The earlier report was moved to {set_aside(folder, 'report', earlier)}")
        else:
            for path in earlier:
                path.unlink()
        digests = {name: file_digest(Path(workplace, name)) for name in names}
        write_record(folder / LEDGER, {"files": digests})
        for name in names:
            Path(workplace, name).replace(folder / name)


def _refuse_foreign(folder: Path, names: Collection[str]) -> list[Path]:
    """Returns the report's own files."""
    own = report_files(folder)
    refuse_to_replace(sorted({folder / name for name in names}.difference(own)))
    return own


def _format_1_files(folder: Path) -> list[Path]:
    """Format 1 kept no checksums, so these are known by their look. It wrote the page last."""

    def has(name: str, mark: str) -> bool:
        path = folder / name
        return _is_plain(path) and mark.encode() in path.read_bytes()

    names = table_files(name for name in _TABLES if has(f"{name}.tex", r"% Needs \usepackage"))
    if has(RESULTS, ",auroc_std,sigma,") or has(RESULTS, ",mbps,"):
        names.append(RESULTS)
    paths = [folder / name for name in names if _is_plain(folder / name)]
    if not has(PAGE, " · vidoubt</title>"):
        # Anywhere but beside a sweep's jobs, they are the user's copies.
        return paths if any(read_record_if_any(folder / name) for name in (PLAN, RECORD)) else []
    latest = (folder / PAGE).stat().st_mtime + _SECONDS_TO_COPY
    return [*(path for path in paths if path.stat().st_mtime <= latest), folder / PAGE]


def _is_plain(path: Path) -> bool:
    return path.is_file(follow_symlinks=False)
