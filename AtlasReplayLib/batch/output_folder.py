"""Where things lie in a batch's output folder, and its records: enough to resume, and to notice a person's edits."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from AtlasReplayLib.batch.job import Job
from AtlasReplayLib.errors import AtlasReplayError, cause_of
from AtlasReplayLib.files import PARTIAL_PREFIX, explained_lock, write_file

_MASKS, _PICTURES, _RECORDS = "masks", "pictures", ".atlas-replay"


@dataclass(frozen=True)
class Layout:
    folder: Path

    @property
    def table(self) -> Path:
        return self.folder / "results.csv"

    @property
    def page(self) -> Path:
        return self.folder / "review.html"

    @property
    def passed_over(self) -> Path:
        return self.folder / "passed-over.csv"

    def recorded_masks(self) -> list[Path]:
        records = self.folder / _RECORDS
        masks = (self.folder / path.relative_to(records).with_suffix("") for path in (records / _MASKS).rglob("*.json"))
        return sorted(mask for mask in masks if mask.is_file())

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keep every other writer out. The system frees the lock when its holder is killed."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / _RECORDS / "lock", mode=0o666)  # colleagues share output folders
        try:
            (self.folder / _RECORDS).mkdir(exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout as error:
            raise AtlasReplayError(
                f"Another batch is writing to {self.folder}. Wait for it, or choose another folder."
            ) from error
        except OSError as error:
            raise AtlasReplayError(f"Cannot lock {self.folder}: {cause_of(error)}. Choose another folder.") from error
        try:
            yield
        finally:
            lock.release()

    def mask(self, job: Job) -> Path:
        return self.folder / _MASKS / f"{job.name}{job.options.ending}"

    def picture(self, job: Job) -> Path:
        return self.folder / _PICTURES / f"{job.name}{job.options.ending}.jpg"

    def record(self, output: Path) -> Path:
        return self.folder / _RECORDS / f"{self.relative(output)}.json"

    def decision(self, mask: Path) -> Path:
        return self.folder / _RECORDS / "decisions" / f"{self.relative(mask)}.json"

    def relative(self, output: Path) -> str:
        return output.relative_to(self.folder).as_posix()

    def remove_partial_files(self) -> None:
        """Clear away what a killed run was in the middle of writing."""
        pattern = f"{PARTIAL_PREFIX}*"
        below = (path for name in (_MASKS, _PICTURES, _RECORDS) for path in (self.folder / name).rglob(pattern))
        for partial in [*self.folder.glob(pattern), *below]:
            with suppress(OSError):
                shutil.rmtree(partial) if partial.is_dir() else partial.unlink()  # 0.2.0 left folders


def is_batch_output(path: Path) -> bool:
    """Tell whether some batch wrote the file, so that an output folder may lie inside an input folder."""
    own_names = (_MASKS, _PICTURES, _RECORDS, "results.csv", "review.html", "passed-over.csv")
    return any(each.name in own_names and (each.parent / _RECORDS).is_dir() for each in (path, *path.parents))


@dataclass(frozen=True)
class Record:
    digest: str = ""
    """Of the file as it was written."""
    replaced_digest: str = ""
    """Of the file that it was about to replace, which a kill can leave in place."""
    facts: dict[str, Any] = field(default_factory=dict)

    def accounts_for(self, digest: str) -> bool:
        """Tell whether a file with this digest ("" for no file) can go without losing anybody's work."""
        return digest in ("", self.digest, self.replaced_digest)


def record_of(output: Path, layout: Layout) -> Record:
    try:
        return Record(**json.loads(layout.record(output).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return Record()


def write_recorded(output: Path, content: bytes, layout: Layout, facts: dict[str, Any]) -> None:
    """The record goes first, so that no kill leaves a file of ours looking like an edit."""
    record = Record(hashlib.sha256(content).hexdigest(), require_unedited(output, layout), facts)
    write_file(layout.record(output), json.dumps(asdict(record)).encode())
    write_file(output, content)


def require_unedited(output: Path, layout: Layout) -> str:
    """Return the digest of the file that is there, if it may be replaced."""
    digest = digest_of(output)
    if not record_of(output, layout).accounts_for(digest):
        raise AtlasReplayError(
            f"{layout.relative(output)} was edited or is not from this batch, so it was left alone. "
            "Move it away to get a new one."
        )
    return digest


def digest_of(path: Path) -> str:
    with explained_lock(path):  # a program may also keep others from reading
        return combined_digest([path]) if path.exists() else ""


def combined_digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()
