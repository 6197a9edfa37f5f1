"""Timers that call once."""

from collections.abc import Callable
from typing import Any

import qt


def onceTimer(function: Callable[[], None]) -> Any:
    """Return a stopped timer. Starting it again before it is due puts the one call off."""
    timer = qt.QTimer()
    timer.setSingleShot(True)  # PythonQt hides the property behind the static function of that name
    timer.connect("timeout()", function)
    return timer
