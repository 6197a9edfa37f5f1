"""The application object, and the life cycle that Slicer gives a scripted module."""

import importlib
import os
import shlex
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from host import dialogs, pythonqt, scripted_module, widgets
from host.scene import start_scene
from host.views import VIEW_PX, LayoutManager

MODULE_FOLDER = Path(__file__).parents[2] / "AtlasReplay"
PATIENCE_S = 300


def write_launcher(folder: Path, python: str = sys.executable) -> Path:
    """Write a PythonSlicer that, like the real one, runs Python as its own child. Killing it leaves that child."""
    folder.mkdir(parents=True, exist_ok=True)
    launcher = folder / "PythonSlicer"
    # The real one also reports a signal as status 1.
    launcher.write_text(f'#!/bin/sh\n{shlex.quote(python)} "$@"\nstatus=$?\nexit $((status > 128 ? 1 : status))\n')
    launcher.chmod(0o755)
    return launcher


def _print_qt_message(kind, context, text):
    if "propagateSizeHints" not in text:  # said by the off-screen platform at every change of layout
        print(text, file=sys.stderr)


class Application(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()
    restartRequested = QtCore.Signal()

    def __init__(self, application_logic):
        super().__init__(["Slicer", "-platform", "offscreen"])
        self._layout_manager = LayoutManager(application_logic)
        self.modules = {}
        self.setOrganizationName("slicer.org")
        self.setApplicationVersion("5.12.4")

    def restart(self):
        self.restartRequested.emit()

    def testingEnabled(self):
        return False

    def layoutManager(self):
        return self._layout_manager

    def moduleManager(self):
        return SimpleNamespace(module=self.modules.get)


class MainWindow(QtWidgets.QMainWindow):
    def __init__(self, select_module):
        super().__init__(objectName="qSlicerMainWindow")
        self._selector = SimpleNamespace(selectModule=select_module)

    def moduleSelector(self):
        return self._selector


class ModuleFrame(QtWidgets.QWidget):
    entered = False
    isEntered = QtCore.Property(bool, lambda self: self.entered)


class SegmentEditor:
    """Keeps its choices in Slicer's real editor node, as the real editor widget does."""

    @property
    def node(self):
        node = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
        if node is None:
            node = slicer.vtkMRMLSegmentEditorNode()
            node.SetSingletonTag("SegmentEditor")
            node = slicer.mrmlScene.AddNode(node)
        return node

    def setSegmentationNode(self, node):
        self.node.SetAndObserveSegmentationNode(node)

    def setCurrentSegmentID(self, segment_id):
        self.node.SetSelectedSegmentID(segment_id)

    def setSourceVolumeNode(self, node):
        assert self.node.GetSegmentationNode(), "The editor ignores a source volume until it has a segmentation"
        self.node.SetAndObserveSourceVolumeNode(node)


class Host:
    """One a process. `errors` collects what slots and observers raise, which Slicer would only print."""

    running = None

    def __init__(self, folder: Path):
        Host.running = self
        self.errors, self.sample_data, self.editor = [], [], SegmentEditor()
        self.widget = self.current_module = None
        sys.excepthook = self._record
        QtCore.qInstallMessageHandler(_print_qt_message)
        os.environ["PATH"] = f"{write_launcher(folder / 'bin').parent}{os.pathsep}{os.environ['PATH']}"
        QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
        QtCore.QSettings.setPath(QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(folder / "settings"))
        self.application = Application(start_scene(folder))
        self.restarts = 0
        self.application.restartRequested.connect(lambda: setattr(self, "restarts", self.restarts + 1))
        self.views = self.application.layoutManager()
        self.window = MainWindow(self.select_module)
        self._publish()

    def load_module(self, folder: Path = MODULE_FOLDER):
        """Load AtlasReplay.py from a module path, as at startup, and return the Python module."""
        sys.path.append(str(folder))
        sys.modules.pop("AtlasReplay", None)
        self.module = importlib.import_module("AtlasReplay")
        slicer.modules.atlasreplay = SimpleNamespace(path=self.module.__file__)
        slicer.modules.AtlasReplayInstance = self.module.AtlasReplay(slicer.modules.atlasreplay)
        self.application.startupCompleted.emit()
        return self.module

    def open_panel(self):
        self.frame = ModuleFrame()
        QtWidgets.QVBoxLayout(self.frame)
        self.frame.resize(440, 2 * VIEW_PX[1])
        self.widget = self.module.AtlasReplayWidget(pythonqt.wrap(self.frame))
        self.widget.setup()
        self.frame.show()
        self.select_module("AtlasReplay")
        return self.widget

    def close_panel(self):
        self.select_module(None)
        self.widget.cleanup()
        self.frame.findChild(widgets.qMRMLNodeComboBox).setMRMLScene(None)
        self.frame.hide()
        self.widget = None

    def select_module(self, name):
        if self.current_module == "AtlasReplay":
            self.frame.entered = False
            self.widget.exit()
        self.current_module = name
        if name == "AtlasReplay":
            self.frame.entered = True
            self.widget.enter()

    def mouse_click(self, widget, point):
        QtTest.QTest.mouseClick(pythonqt.unwrap(widget), QtCore.Qt.LeftButton, pos=pythonqt.unwrap(point))

    def press_key(self, widget, name):
        self.frame.activateWindow()
        self.application.processEvents()
        QtTest.QTest.keyClick(pythonqt.unwrap(widget), getattr(QtCore.Qt, f"Key_{name}"))

    def type_text(self, widget, text):
        """Replace the text of a line edit, or of the one inside the widget, key by key."""
        edit = pythonqt.unwrap(widget).findChild(QtWidgets.QLineEdit) or pythonqt.unwrap(widget)
        edit.selectAll()
        QtTest.QTest.keyClick(edit, QtCore.Qt.Key_Delete)
        QtTest.QTest.keyClicks(edit, text)

    def wait_until(self, condition):
        """Run the event loop until `condition()` holds."""
        deadline = time.monotonic() + PATIENCE_S
        tick = QtCore.QTimer(interval=20)
        tick.start()
        while not condition():
            assert not self.errors, self.errors
            assert time.monotonic() < deadline, "Gave up waiting"
            self.application.processEvents(QtCore.QEventLoop.WaitForMoreEvents)

    def _record(self, kind, error, traceback):
        self.errors.append(error)
        sys.__excepthook__(kind, error, traceback)

    def _publish(self):
        slicer.app = pythonqt.wrap(self.application)
        slicer.dicomDatabase = None
        slicer.qSlicerScriptedLoadableModuleWidget = ModuleFrame
        editor_widget = SimpleNamespace(editor=self.editor)
        self.application.modules["SegmentEditor"] = SimpleNamespace(widgetRepresentation=lambda: editor_widget)
        samples = SimpleNamespace(registerCustomSampleDataSource=lambda **source: self.sample_data.append(source))
        sys.modules.update(
            {
                "qt": pythonqt.qt_module(
                    QUiLoader=widgets.UiLoader, QFileDialog=dialogs.FileDialog, QInputDialog=dialogs.InputDialog
                ),
                "ctk": SimpleNamespace(ctkMessageBox=dialogs.MessageBox),
                "SampleData": SimpleNamespace(SampleDataLogic=samples),
                "slicer.ScriptedLoadableModule": scripted_module,
                "slicer.i18n": SimpleNamespace(tr=lambda text: text, translate=lambda context, text: text),
                "slicer.packaging": SimpleNamespace(
                    pip_install=lambda arguments: slicer.util.executePythonModule("pip", ["install", *arguments])
                ),
            }
        )
