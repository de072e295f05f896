"""Which code is running, for the key of anything that labelm computes and keeps in its cache."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import labelm_drivers

_PACKAGES = (Path(__file__).parent, Path(labelm_drivers.__file__).parent)
_LIBRARIES = ("numpy", "scipy", "scikit-learn")


@cache
def code_version() -> str:
    """Returns a hash of labelm's source, which a lab may edit, and of its numerical libraries' versions."""
    digest = hashlib.sha256(repr([version(library) for library in _LIBRARIES]).encode())
    for package in _PACKAGES:
        for source in sorted(package.rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()
