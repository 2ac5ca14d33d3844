"""Fingerprints of installed libraries."""

import hashlib
import re
from functools import cache
from importlib import metadata

# Those whose upgrade may change a number, by the name under which they are imported.
NUMERICAL = {
    **{name: [name] for name in ("av", "catboost", "crepes", "numba", "numpy", "pandas", "scipy")},
    **{name: [name] for name in ("pycocotools", "timm", "torch", "torchmetrics", "torchvision")},
    "cv2": [
        f"opencv{part}-python{kind}" for part in ("", "-contrib") for kind in ("", "-headless")
    ],
    "lightning_fabric": ["pytorch-lightning"],
    "pytorch_lightning": ["pytorch-lightning"],
    "PIL": ["pillow"],
    "sklearn": ["scikit-learn"],
}

_REQUIRED_NAME = re.compile(r"[\w.-]+")

_providers = cache(metadata.packages_distributions)


def is_distributed(package: str) -> bool:
    return package in NUMERICAL or package in _providers()


def describe_library(package: str) -> dict[str, str | None]:
    """Its version. Of a library that only the user's code imports, also its files' checksums,
    which change if it is installed anew under one version, and the versions of what it requires."""
    if package in NUMERICAL:
        return {name: _version(name) for name in NUMERICAL[package]}
    found = {f"files of {name}": _checksum(name, package) for name in _providers()[package]}
    versions: dict[str, str | None] = {}
    pending = list(_providers()[package])
    while pending:
        if (name := pending.pop()) not in versions:
            versions[name] = _version(name)
            pending += _requirements(name) if versions[name] else []
    return versions | found


@cache
def _version(distribution: str) -> str | None:
    return next((each.version for each in metadata.distributions(name=distribution)), None)


@cache
def _requirements(distribution: str) -> list[str]:
    lines = (line for line in metadata.requires(distribution) or [] if "extra ==" not in line)
    return [_REQUIRED_NAME.findall(line)[0] for line in lines]


@cache
def _checksum(distribution: str, package: str) -> str:
    """Leaves out what differs between two installations of one wheel."""
    record = (metadata.distribution(distribution).read_text("RECORD") or "").splitlines()
    own = [line for line in record if line.startswith((f"{package}/", f"{package}."))]
    return hashlib.sha256("".join(sorted(x for x in own if ".pyc," not in x)).encode()).hexdigest()
