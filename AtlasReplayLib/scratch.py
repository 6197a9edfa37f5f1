"""Private temporary folders. Whatever a killed run left in one is removed by the next."""

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError

_PREFIX = "atlas-replay-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder that is locked while it is in use. An OSError in the block means that its disk is full."""
    from filelock import FileLock

    folder = Path(tempfile.gettempdir(), _PREFIX + secrets.token_hex(8))
    try:
        with FileLock(f"{folder}.lock"):
            folder.mkdir(mode=0o700)
            yield folder
    except OSError as error:
        raise AtlasReplayError(
            f"Cannot write in the temporary folder {folder.parent}: the disk is full or a size limit was reached. "
            "Free some space or set TMPDIR."
        ) from error
    finally:
        _remove(folder)


def remove_abandoned_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(_PREFIX + "?" * 16):
        from filelock import FileLock

        # A lock that is held, or another user's, raises an OSError.
        with suppress(OSError):
            with FileLock(f"{folder}.lock", timeout=0):
                pass
            _remove(folder)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()
