"""Unpacking a zip file into a private scratch folder. A member is known to users as archive.zip/its/name."""

import errno
import lzma
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError, ChoiceError, cause_of
from AtlasReplayLib.files import explained_reading
from AtlasReplayLib.scratch import scratch_folder

MAX_UNPACKED_BYTES = 8_000_000_000
MAX_MEMBERS = 50_000
_ENCRYPTED_FLAG = 1
_LACK_OF_ROOM = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
_REMEDY = "Unpack it yourself and give the folder."


@contextmanager
def unpacked(archive: Path, only: Collection[Path] | None = None) -> Iterator[Path]:
    """Yield a folder with all the members, or `only` some. Errors in the block name the archive in its place."""
    with _explained(archive), explained_reading(archive):
        opened = zipfile.ZipFile(archive)
    with opened:
        members = _members(opened, archive)
        with scratch_folder() as folder:
            for name, member in members.items():
                if only is None or archive / name in only:
                    with _explained(archive):
                        _unpack(opened, member, folder / name, archive)
            try:
                yield folder
            except AtlasReplayError as error:
                raise _reworded(error, str(folder), str(archive)) from error


def _members(opened: zipfile.ZipFile, archive: Path) -> dict[Path, zipfile.ZipInfo]:
    """Name each member so that it stays inside the folder and replaces no other, on any system."""
    files = [member for member in opened.infolist() if not member.filename.endswith(("/", "\\"))]
    # zipfile never gives more of a member than its declared size.
    if len(files) > MAX_MEMBERS or sum(member.file_size for member in files) > MAX_UNPACKED_BYTES:
        raise AtlasReplayError(
            f"{archive} is over the limit for a zip file, {MAX_MEMBERS:,} files and "
            f"{MAX_UNPACKED_BYTES / 1e9:g} GB unpacked. {_REMEDY}"
        )
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in files):
        raise AtlasReplayError(f"{archive} needs a password. {_REMEDY}")
    members, uses = {}, Counter[str]()
    for member in files:
        parts = (re.sub(r'[<>:"|?*]', "_", part).rstrip(". ") for part in re.split(r"[/\\]", member.filename))
        name = Path(*[part for part in parts if part] or ["unnamed"])
        uses[folded := str(name).casefold()] += 1
        members[name if uses[folded] == 1 else Path(f"same name {uses[folded]}", name)] = member
    return members


def _unpack(opened: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path, archive: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with opened.open(member) as packed, target.open("xb") as file:
            shutil.copyfileobj(packed, file)
    except OSError as error:
        if error.errno in _LACK_OF_ROOM:
            raise
        raise AtlasReplayError(f"Cannot unpack {member.filename} of {archive}: {cause_of(error)}. {_REMEDY}") from error


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise AtlasReplayError(f"{archive} is compressed by a rare method, such as Deflate64. {_REMEDY}") from error
    except (EOFError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise AtlasReplayError(
            f"Cannot read {archive}: it is truncated, damaged or not a zip file. Copy it again."
        ) from error


def _reworded(error: AtlasReplayError, old: str, new: str) -> AtlasReplayError:
    if isinstance(error, ChoiceError):
        return ChoiceError(error.problem.replace(old, new), error.option, error.choices.items())
    return type(error)(*(part.replace(old, new) if isinstance(part, str) else part for part in error.args))
