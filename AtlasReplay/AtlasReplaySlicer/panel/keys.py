"""Keys for correcting and reviewing. They avoid those of Slicer's views."""

from typing import Any

import qt
from slicer.i18n import tr as _

_KEY_OF = {
    "correct": "C",
    "end": "E",
    "undo": "Z",
    "doubtful": "D",
    "accept": "A",
    "reject": "X",
    "next": "J",
    "previous": "K",
}


def addKeys(ui: Any) -> list[Any]:
    """A key works while its button is visible and enabled. A button's own shortcut would click 100 ms late."""
    return [_addKey(getattr(ui, f"{name}Button"), key) for name, key in _KEY_OF.items()]


def _addKey(button: Any, key: str) -> Any:
    shortcut = qt.QShortcut(button)
    shortcut.setKey(qt.QKeySequence(key))
    shortcut.setAutoRepeat(False)
    shortcut.connect("activated()", lambda: button.click())
    button.toolTip = _("{tip} Key: {key}").format(tip=button.toolTip, key=key)
    return shortcut
