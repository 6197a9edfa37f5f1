"""Buttons that lead to files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt


def browseWith(button: Any, lineEdit: Any, dialog: Callable[..., str], caption: str) -> None:
    def browse() -> None:
        lineEdit.text = dialog(button, caption, lineEdit.text.strip() or str(Path.home())) or lineEdit.text

    button.connect("clicked()", browse)


def openWith(button: Any, path: Callable[[], str]) -> None:
    """Have the button open a file in the system's own viewer."""
    button.connect("clicked()", lambda: qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(path())))


def onPathEdited(pathLineEdit: Any, function: Callable[[], None]) -> None:
    """A ctkPathLineEdit's own signal passes over text that is empty or misses its name filters."""
    (lineEdit,) = (child for child in pathLineEdit.children() if child.inherits("QLineEdit"))
    lineEdit.connect("textChanged(QString)", function)
