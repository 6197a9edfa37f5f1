"""Modal dialogs, answered from a queue. A dialog that no test expected raises."""

from collections import deque
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QMessageBox

OK, CANCEL, YES, NO = QMessageBox.Ok, QMessageBox.Cancel, QMessageBox.Yes, QMessageBox.No
answers = deque()
shown = []
starts = []  # the folder in which each file dialog opened


def _ask(text):
    shown.append(text)
    assert answers, f"Unexpected dialog: {text}"
    return answers.popleft()


class MessageBox:
    text = ""

    def __init__(self, parent=None):
        pass

    def deleteLater(self):
        pass

    def exec_(self):
        return _ask(self.text)


class FileDialog:
    """PythonQt's static functions return the path alone, not PySide's pair."""

    @staticmethod
    def getOpenFileName(parent, caption, start="", filters=""):
        starts.append(str((Path(start) if Path(start).is_dir() else Path(start).parent).absolute()))
        return str(_ask(caption))

    getSaveFileName = getExistingDirectory = getOpenFileName


class InputDialog(QInputDialog):
    """An answer is the start of an item in its list, or nothing to cancel."""

    def exec_(self):
        if answer := _ask(self.labelText()):
            self.setTextValue(next(item for item in self.comboBoxItems() if item.startswith(answer)))
        return bool(answer)
