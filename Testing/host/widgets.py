"""Stand-ins for the CTK and qMRML widgets that the panel uses, with only the members that the real ones have."""

from fnmatch import fnmatchcase

import slicer
from PySide6 import QtCore, QtUiTools, QtWidgets
from PySide6.QtCore import Property, Qt, Signal


def _stored(kind, name):
    return Property(kind, lambda self: self._values[name], lambda self, value: self._values.update({name: value}))


class qMRMLWidget(QtWidgets.QWidget):
    pass


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Like the real one, it takes the first node unless None is on offer, and a neighbour when its own is removed."""

    CPP_SIGNALS = ("currentNodeChanged(vtkMRMLNode*)",)
    currentNodeChanged = Signal(object)
    nodeTypes = _stored("QStringList", "nodeTypes")
    showChildNodeTypes = _stored(bool, "showChildNodeTypes")
    addEnabled = _stored(bool, "addEnabled")
    removeEnabled = _stored(bool, "removeEnabled")
    noneEnabled = _stored(bool, "noneEnabled")
    noneDisplay = _stored(str, "noneDisplay")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._values = {"nodeTypes": [], "showChildNodeTypes": True, "addEnabled": True, "removeEnabled": True}
        self._values |= {"noneEnabled": False, "noneDisplay": "None"}
        self._scene, self._current, self._observers, self._rows = None, None, [], []
        self._box = QtWidgets.QComboBox(self)
        self._box.activated.connect(lambda index: self.setCurrentNode(self._rows[index]))
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._box)

    def setMRMLScene(self, scene):
        for tag in self._observers:
            self._scene.RemoveObserver(tag)
        self._scene = scene
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndImportEvent) if scene else ()
        self._observers = [scene.AddObserver(event, self._follow_scene) for event in events]
        self._follow_scene()

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        node = node if node in self._rows else None
        self._box.clear()
        self._box.addItems([each.GetName() if each else self._values["noneDisplay"] for each in self._rows])
        self._box.setCurrentIndex(self._rows.index(node) if node in self._rows else -1)
        if node is not self._current:
            self._current = node
            self.currentNodeChanged.emit(node)

    def _nodes(self):
        types = self._values["nodeTypes"] if self._scene else []
        nodes = [node for name in types for node in slicer.util.getNodesByClass(name)]
        nodes = [node for node in nodes if not node.GetHideFromEditors()]
        return [node for node in nodes if self._values["showChildNodeTypes"] or node.GetClassName() in types]

    def _follow_scene(self, *_):
        if self._scene and self._scene.IsImporting():
            return
        row = self._rows.index(self._current) if self._current in self._rows else 0
        self._rows = [None] * self._values["noneEnabled"] + self._nodes()
        neighbour = self._rows[min(row, len(self._rows) - 1)] if self._rows else None
        self.setCurrentNode(self._current if self._current in self._rows else neighbour)


class ctkCollapsibleButton(QtWidgets.QWidget):
    """Like the real one, it hides what it holds while it is collapsed."""

    contentsCollapsed = Signal(bool)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._header = QtWidgets.QToolButton(self, checkable=True, checked=True, arrowType=Qt.DownArrow)
        self._header.setToolButtonStyle(Qt.ToolButtonTextBesideIcon)
        self._header.setIconSize(QtCore.QSize(9, 9))
        self._header.setStyleSheet("border: 1px solid palette(mid); border-radius: 3px; padding-left: 4px")
        self._header.setSizePolicy(QtWidgets.QSizePolicy.Expanding, QtWidgets.QSizePolicy.Fixed)
        self._header.toggled.connect(self._expand)
        self._content = QtWidgets.QWidget(self)

    def adopt_content(self):
        self._content.setLayout(self.layout())
        layout = QtWidgets.QVBoxLayout(self, spacing=0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._header)
        layout.addWidget(self._content)

    def _expand(self, expanded):
        self._header.setArrowType(Qt.DownArrow if expanded else Qt.RightArrow)
        self._content.setVisible(expanded)
        self.contentsCollapsed.emit(not expanded)

    text = Property(str, lambda self: self._header.text(), lambda self, text: self._header.setText(text))
    collapsed = Property(
        bool, lambda self: not self._header.isChecked(), lambda self, on: self._header.setChecked(not on)
    )


class ctkPathLineEdit(QtWidgets.QWidget):
    """Like the real one, it sends no signal for text that is empty or misses its name filters."""

    currentPathChanged = Signal(str)
    nameFilters = _stored("QStringList", "nameFilters")
    showHistoryButton = _stored(bool, "showHistoryButton")

    def __init__(self, parent=None):
        super().__init__(parent)
        self._values = {"nameFilters": [], "showHistoryButton": True}
        self._edit = QtWidgets.QLineEdit(self)
        self._edit.textChanged.connect(self._announce)
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._edit)
        layout.addWidget(QtWidgets.QToolButton(self, text="..."))

    def _announce(self, path):
        if any(fnmatchcase(path, pattern) for pattern in self._values["nameFilters"] or ["?*"]):
            self.currentPathChanged.emit(path)

    currentPath = Property(str, lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))


_CLASSES = {each.__name__: each for each in (qMRMLWidget, qMRMLNodeComboBox, ctkCollapsibleButton, ctkPathLineEdit)}
_created = []  # PySide forgets a widget's Python class once nothing refers to it.


class UiLoader(QtUiTools.QUiLoader):
    def load(self, file):
        form = super().load(file)
        for section in form.findChildren(ctkCollapsibleButton):
            section.adopt_content()
        return form

    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in _CLASSES:
            return super().createWidget(class_name, parent, name)
        widget = _CLASSES[class_name](parent)
        widget.setObjectName(name)
        _created.append(widget)
        return widget
