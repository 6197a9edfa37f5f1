"""What happened, for a bug report. Messages name files and volumes, and so patients, so no message is ever kept."""

import os
import platform
import time
from collections import deque
from collections.abc import Callable

import slicer

from AtlasReplayLib import __version__
from AtlasReplaySlicer.packages import installedVersions

_MOST_LINES = 300
_started = time.monotonic()
_lines: deque[str] = deque(maxlen=_MOST_LINES)
listeners: list[Callable[[], None]] = []


def note(event: str) -> None:
    """Keep a line, which must be made of our own words and of numbers."""
    # Not the time of day, which could be matched with a patient's appointment.
    _lines.append(f"{time.monotonic() - _started:7.1f} s  {event}")
    for listener in listeners:
        listener()


def report() -> str:
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return "\n".join(
        [
            f"AtlasReplay {__version__}, Slicer {slicer.app.applicationVersion}",
            f"Python {platform.python_version()}, {system}, {os.cpu_count()} cores",
            ", ".join(f"{name} {version or 'missing'}" for name, version in installedVersions().items()),
            *_lines,
        ]
    )
