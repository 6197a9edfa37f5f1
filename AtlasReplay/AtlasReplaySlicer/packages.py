"""Finding what is wrong with the Python packages that the library needs, without importing any of them."""

import csv
import importlib.metadata
import sys
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer.resources import LIBRARY

REQUIREMENTS = LIBRARY / "requirements.txt"
# Slicer or other extensions are built on these, and replacing one can keep Slicer from starting.
UNTOUCHABLE = ("numpy", "scipy", "simpleitk", "vtk", "pydicom", "pillow", "torch", "torchvision")
# The one exception: older releases of torch, such as the last for Slicer on a Mac, cannot work with numpy 2.
OLD_NUMPY = Requirement("numpy<2")
_FIRST_TORCH_FOR_NUMPY_2 = Version("2.4.1" if sys.platform == "win32" else "2.3")
_CODE_ENDINGS = (".py", ".so", ".pyd", ".dll", ".dylib")


def requirements() -> list[Requirement]:
    lines = [line.partition("#")[0].strip() for line in REQUIREMENTS.read_text(encoding="utf-8").splitlines()]
    torch = versionOf("torch")
    needsOldNumpy = torch is not None and Version(torch) < _FIRST_TORCH_FOR_NUMPY_2
    return [*_applying(filter(None, lines)), *[OLD_NUMPY] * needsOldNumpy]


def missingPackages() -> list[Requirement]:
    return [requirement for requirement in requirements() if not isMet(requirement)]


def requirePackages() -> None:
    if missing := missingPackages():
        message = _("Python packages are missing: {names}. Open the AtlasReplay panel and press Install.")
        raise AtlasReplayError(message.format(names=namesOf(missing)))


def damagedPackages() -> list[Requirement]:
    """Return the needed packages, at any depth, of which a code file is gone or has another size than was installed."""
    damaged, seen, waiting = [], set(), requirements()
    while waiting:
        name = canonicalize_name(waiting.pop().name)
        if name not in seen and (version := versionOf(name)):
            seen.add(name)
            distribution = importlib.metadata.distribution(name)
            waiting += _applying(distribution.requires or [])
            if not _isWhole(distribution):
                damaged.append(Requirement(f"{name}=={version}"))
    return damaged


def namesOf(wanted: list[Requirement]) -> str:
    return ", ".join(str(each) if each is OLD_NUMPY else each.name for each in wanted)


def installedVersions() -> dict[str, str | None]:
    return {requirement.name: versionOf(requirement.name) for requirement in requirements()}


def versionOf(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def isMet(requirement: Requirement) -> bool:
    version = versionOf(requirement.name)
    return version is not None and requirement.specifier.contains(version, prereleases=True)


def _applying(lines: Iterable[str]) -> list[Requirement]:
    return [each for each in map(Requirement, lines) if not each.marker or each.marker.evaluate({"extra": ""})]


def _isWhole(distribution: importlib.metadata.Distribution) -> bool:
    # Not `distribution.files`, which leaves out missing ones from Python 3.12 on.
    for name, _hash, size in filter(None, csv.reader((distribution.read_text("RECORD") or "").splitlines())):
        path = Path(str(distribution.locate_file(name)))
        if not name.endswith(_CODE_ENDINGS) or name.startswith("..") or "/tests/" in name:
            continue
        # Packaging Slicer strips and signs binaries, which changes their size.
        if not path.is_file() or (size and name.endswith(".py") and path.stat().st_size != int(size)):
            return False
    return True
