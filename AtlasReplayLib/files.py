"""The one way in which a file is written, and the system's reasons for refusing one."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError, cause_of

PARTIAL_PREFIX = ".atlas-replay-partial-"
_REMEDIES: dict[int | None, str] = {
    errno.EINVAL: 'Choose a shorter path, or one without any of <>:"|?*.',
    errno.ENAMETOOLONG: "Choose a shorter path.",
    errno.ENOENT: "Choose a folder that exists, or a shorter path.",  # how Windows refuses over 260 characters
}


def write_file(target: Path, content: bytes, *, inputs: Iterable[Path] = ()) -> None:
    """Write beside `target`, unless that is an input, and replace it only once all of `content` is on the disk."""
    with _partial_file(target, inputs) as partial:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # a network share may report a full disk only now
        if partial.stat().st_size != len(content):
            raise OSError(errno.ENOSPC, "cut short")
        with explained_lock(target):
            partial.replace(target)


def require_writable(target: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Refuse now, before any long step, what `write_file` would refuse."""
    with _partial_file(target, inputs) as partial:
        # Only trying tells whether the system allows a name.
        partial.rename(trial := partial.with_name((partial.name + target.name)[: max(len(target.name), 130)]))
        trial.unlink()


def remove(path: Path) -> None:
    with explained_lock(path):
        path.unlink(missing_ok=True)


def name_suffixes() -> Iterator[str]:
    """Yield "", "-2", "-3" and so on, for finding a name that is not taken."""
    return (f"-{number}" if number > 1 else "" for number in count(1))


def free_name(wanted: str, taken: Iterable[str]) -> str:
    used = {name.casefold() for name in taken}
    return next(name for suffix in name_suffixes() if (name := wanted + suffix).casefold() not in used)


@contextmanager
def explained_lock(path: Path) -> Iterator[None]:
    """Explain a refusal to replace, rename or delete `path`, as Windows gives for any file that is open."""
    try:
        yield
    except PermissionError as error:
        raise AtlasReplayError(
            f"Cannot change {path}: it is open in another program, or protected. Close it there and try again."
        ) from error


@contextmanager
def explained_reading(source: object) -> Iterator[None]:
    """Turn the system's reasons for not reading `source` into a refusal."""
    try:
        yield
    except OSError as error:
        cause = cause_of(error)
        raise AtlasReplayError(f"Cannot read {source}: {cause}. Check the path and its permissions.") from error
    except MemoryError as error:
        raise AtlasReplayError(f"Cannot read {source}: not enough memory. Crop it or free some memory.") from error


@contextmanager
def _partial_file(target: Path, inputs: Iterable[Path]) -> Iterator[Path]:
    try:
        real = target.resolve()  # new/../scan.nii is the scan as soon as the folder new is made
        if real.is_dir():
            raise AtlasReplayError(f"Cannot write {target}: it is a folder. Give a file name.")
        if real.exists() and any(source.exists() and real.samefile(source) for source in inputs):
            raise AtlasReplayError(f"Will not overwrite the input {target}. Choose another output name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        # Not tempfile: on Windows it retries for hours in a forbidden folder, and makes its files the owner's alone.
        partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(4)}")
        partial.touch(exist_ok=False)
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        remedy = _REMEDIES.get(error.errno, "Choose a writable folder with free space.")
        raise AtlasReplayError(f"Cannot write {target}: {cause_of(error)}. {remedy}") from error
