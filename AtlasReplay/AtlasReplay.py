"""The AtlasReplay module of 3D Slicer. Slicer runs this file at every start, so it imports nothing heavy."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)


def _importOwnLibrary() -> None:
    """Import the library that came with this file, though pip may have put another release on the path."""
    name = "AtlasReplayLib"
    # A built extension has it beside this file. A checkout has it one folder up.
    candidates = [folder / name / "__init__.py" for folder in Path(__file__).resolve().parents[:2]]
    own = next(path for path in candidates if path.is_file())
    if own.samefile(getattr(sys.modules.get(name), "__file__", None) or __file__):
        return
    for imported in [each for each in sys.modules if each.partition(".")[0] == name]:
        del sys.modules[imported]
    spec = importlib.util.spec_from_file_location(name, own)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


_importOwnLibrary()

from AtlasReplaySlicer.sample_data import registerSampleData  # noqa: E402
from AtlasReplaySlicer.scene.guard import SceneGuard  # noqa: E402
from AtlasReplaySlicer.segmenter import Segmenter  # noqa: E402


class AtlasReplay(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("AtlasReplay")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Segmentations"]
        parent.contributors = ["The AtlasReplay contributors"]
        parent.helpText = _(
            "Segments the prostate in a T2 MRI: a U-Net estimates the gland, and a prototype is registered to that "
            "estimate. Choose the volume and press Segment. "
            "Research software, not a medical device: check every result."
        )
        parent.acknowledgementText = _(
            'The method follows Ranem et al., "Continual atlas-based segmentation of prostate MRI", WACV 2024.'
        )
        slicer.app.connect("startupCompleted()", registerSampleData)
        slicer.app.connect("startupCompleted()", self._guardScene)

    def _guardScene(self) -> None:
        self.guard = SceneGuard()


class AtlasReplayLogic(ScriptedLoadableModuleLogic, Segmenter):
    """For scripts: `AtlasReplayLogic().segment(volumeNode)` waits, shows no dialog, and returns a segmentation node."""

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        Segmenter.__init__(self)


class AtlasReplayWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from AtlasReplaySlicer.panel.panel import Panel

        super().setup()
        self.logic = AtlasReplayLogic()
        form = slicer.util.loadUI(self.resourcePath("UI/AtlasReplay.ui"))
        self.layout.addWidget(form)
        self.ui = slicer.util.childWidgetVariables(form)
        self.panel = Panel(self.ui, self.logic, self.logic.getParameterNode)

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


class AtlasReplayTest(ScriptedLoadableModuleTest):
    """Runs offline, on the synthetic demo scan. The Python packages must have been installed."""

    def setUp(self) -> None:
        slicer.mrmlScene.Clear(0)

    def runTest(self) -> None:
        self.setUp()
        self.test_theDemoScanIsSegmented()

    def test_theDemoScanIsSegmented(self) -> None:
        from AtlasReplaySlicer.scene.results import SceneResult
        from AtlasReplaySlicer.scene.views import showResult

        with AtlasReplayLogic() as logic:
            volume, truth = logic.loadDemoScan()
            segmentation = logic.segment(volume)
        segmentId = segmentation.GetSegmentation().GetNthSegmentID(0)
        mask = slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, segmentId, volume) > 0
        dice = 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
        self.assertGreater(dice, 0.85)
        showResult(SceneResult(segmentation, volume))
        self.delayDisplay(f"Passed: Dice {dice:.3f} on the synthetic demo scan")
