"""What a batch remembers of each file that it wrote: enough to resume, and to notice a person's edits."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from AtlasReplayLib.batch.layout import Layout
from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplayLib.files import atomic_path, explained_lock, require_writable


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


@contextmanager
def recorded_path(output: Path, layout: Layout, facts: dict[str, Any]) -> Iterator[Path]:
    """Do as `atomic_path` does. The record goes first, so that no kill leaves a file of ours looking like an edit."""
    require_writable(output)
    require_writable(layout.record(output))
    with atomic_path(output) as partial:
        yield partial
        record = Record(digest_of(partial), require_unedited(output, layout), facts)
        with atomic_path(layout.record(output)) as partial_record:
            partial_record.write_text(json.dumps(asdict(record)), encoding="ascii")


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
