"""What a job's result was made from: its data, and the cache entries that it used."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vidoubt.progress import progress
from vidoubt.store.cache import StageCache, digest
from vidoubt.store.entries import file_digest
from vidoubt.store.formats import read_record, write_record
from vidoubt.store.source import find_code
from vidoubt.studies.dataset import data_arguments


def describe_origin(
    config: dict[str, Any], files: Sequence[Path], cache: StageCache
) -> dict[str, Any]:
    stages, data = dict(cache.served), config["data"]
    if not files and (content := data_arguments(config).get("content")):
        return {"data": {"fingerprint": content.digest, "of": "frames"}, "stages": stages}
    if not files:
        fingerprint = digest([data, find_code([data["_target_"]]).sources])
        return {"data": {"fingerprint": fingerprint, "of": "generator"}, "stages": stages}
    # A quick try should not wait for a read of the whole data set.
    is_quick = bool(config["limit"]["videos"] or config["limit"]["frames"])
    stage = cache.get(
        f"{__name__}.fingerprint_data",
        {"is_quick": is_quick},
        files=files,
        unkeyed={"files": files},
    )
    return {"data": read_record(stage.path / "data.json"), "stages": stages}


def fingerprint_data(folder: Path, *, is_quick: bool, files: Sequence[Path]) -> None:
    """The same for a copy of the data in another place."""
    paths = sorted({path.absolute() for path in files})
    root = os.path.commonpath([path.parent for path in paths])
    described = [
        (path.relative_to(root).as_posix(), path.stat().st_size, is_quick or file_digest(path))
        for path in progress(paths, "Fingerprinting the data", len(paths))
    ]
    record = {
        "fingerprint": digest(described),
        "of": "names and sizes" if is_quick else "names and content",
        "files": len(paths),
        "bytes": sum(size for _, size, _ in described),
    }
    write_record(folder / "data.json", record)
