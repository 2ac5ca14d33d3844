"""The code, packages and machine that a job ran on."""

import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from vidoubt.runs.config import config_folder
from vidoubt.store.cache import digest, find_targets
from vidoubt.store.source import find_code, is_ours, package_digest


@cache
def surroundings() -> dict[str, Any]:
    """Read once: a process keeps the code that it started with."""
    packages = {each.name: each.version for each in metadata.distributions()}
    configs = sorted(config_folder().rglob("*.yaml"))
    code = [package_digest("vidoubt"), [path.read_text("utf-8") for path in configs]]
    return {
        "code": {"version": packages.get("vidoubt"), "digest": digest(code), **_checkout()},
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": dict(sorted(packages.items(), key=lambda item: item[0].lower())),
    }


def own_code(config: dict[str, Any]) -> dict[str, str]:
    """A digest of the code behind each `_target_` that is not vidoubt's."""
    names = (str(each["_target_"]) for each in find_targets(config))
    return {name: digest(find_code([name]).sources) for name in names if not is_ours(name)}


def _checkout() -> dict[str, Any]:
    """Both are None for an installed copy, even one inside the user's own repository."""

    def git(*words: str) -> str:
        here = Path(__file__).parent
        return subprocess.check_output(["git", *words], cwd=here, stderr=subprocess.PIPE, text=True)

    try:
        git("ls-files", "--error-unmatch", "cli.py")
        changes = git("--no-optional-locks", "status", "--porcelain", ":/src", ":/conf")
        return {"commit": git("rev-parse", "HEAD").strip(), "is_edited": bool(changes)}
    except OSError, subprocess.CalledProcessError:
        return {"commit": None, "is_edited": None}
