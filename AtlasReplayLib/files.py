"""Writing files so that a failure never leaves half of one."""

import errno
import secrets
import shutil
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


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `target` once the block has succeeded."""
    with _explained(target), _partial_path(target) as partial:
        yield partial
        with explained_lock(target):
            partial.replace(target)


def require_writable(target: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Make `target`'s folder, and refuse now, before any long step, if it cannot be written or is an input."""
    with _explained(target):
        if target.is_dir():
            raise AtlasReplayError(f"Cannot write {target}: it is a folder. Give a file name.")
        if target.exists() and any(source.exists() and target.samefile(source) for source in inputs):
            raise AtlasReplayError(f"Will not overwrite the input {target}. Choose another output name.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with _partial_path(target) as partial:
            partial.touch()


def remove(path: Path) -> None:
    with explained_lock(path):
        path.unlink(missing_ok=True)


@contextmanager
def explained_lock(path: Path) -> Iterator[None]:
    """Explain a refusal to replace, rename or delete `path`, as Windows gives for any file that is open."""
    try:
        yield
    except PermissionError as error:
        raise AtlasReplayError(
            f"Cannot change {path}: it is open in another program, or protected. Close it there and try again."
        ) from error


def name_suffixes() -> Iterator[str]:
    """Yield "", "-2", "-3" and so on, for finding a name that is not taken."""
    return (f"-{number}" if number > 1 else "" for number in count(1))


@contextmanager
def _partial_path(target: Path) -> Iterator[Path]:
    # Not tempfile: on Windows it retries for hours in a forbidden folder, and makes its files the owner's alone.
    folder = target.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        yield folder / target.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno, "Choose a writable folder with free space.")
        raise AtlasReplayError(f"Cannot write {target}: {cause_of(error)}. {remedy}") from error
