"""A cache entry on disk: `<stage>/<key>/`, whole once its manifest matches its files."""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

KEY_LENGTH = 20
MANIFEST = "manifest.json"
PARTIAL = ".partial"
LOCK = ".lock"
RESUME = "resume"
"""A build that makes a folder of this name keeps its files when it is killed or fails."""

Manifest = dict[str, dict[str, Any]]
"""The `size` and `digest` of each file."""


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> Manifest:
    return json.loads((folder / MANIFEST).read_bytes())


def whole_manifest(folder: Path) -> Manifest | None:
    """Read an entry's manifest, or return None if it is missing or a file has another size."""
    try:
        manifest = read_manifest(folder)
        is_whole = all((folder / name).stat().st_size == f["size"] for name, f in manifest.items())
    except FileNotFoundError, ValueError:
        return None
    return manifest if is_whole else None


def open_entry(folder: Path) -> Manifest | None:
    """As `whole_manifest`, and note the use as the manifest's modification time."""
    with suppress(OSError):  # It may be missing, or another user's.
        os.utime(folder / MANIFEST)
    return whole_manifest(folder)


def publish(workplace: Path, folder: Path) -> Manifest:
    """Move a finished build into its entry's folder, with a manifest of its files."""
    files = [path for path in workplace.iterdir() if path.name not in (MANIFEST, RESUME)]
    manifest = {
        path.name: {"size": path.stat().st_size, "digest": file_digest(path)} for path in files
    }
    for path in files:
        # Or a power cut could leave a file of the right size that holds only zeros.
        with path.open("r+b") as file:
            os.fsync(file)
    (workplace / MANIFEST).write_text(json.dumps(manifest), "utf-8")
    if folder.exists():  # It may hold files of the user's.
        (folder / MANIFEST).unlink(missing_ok=True)
        for name in [*manifest, MANIFEST]:
            (workplace / name).replace(folder / name)
        shutil.rmtree(workplace)
    else:
        workplace.rename(folder)
    shutil.rmtree(folder / RESUME, ignore_errors=True)
    return manifest


def clear(folder: Path) -> None:
    """Remove an entry, but for files that the user has put beside those in its manifest."""
    try:
        names = [*read_manifest(folder), MANIFEST]
    except FileNotFoundError, ValueError:
        shutil.rmtree(folder)
        return
    shutil.rmtree(folder / RESUME, ignore_errors=True)
    for name in names:
        (folder / Path(name).name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()
