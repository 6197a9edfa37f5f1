"""One host, panel and warm worker serve all tests, since starting a worker costs seconds."""

import os
import sys

import pytest
import slicer
from extension.user import User, nodes
from host import dialogs
from host.application import Host


@pytest.fixture(scope="session")
def _running_host(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Both are put back afterwards.
        patch.setenv("PATH", os.environ["PATH"])
        patch.setattr(sys, "excepthook", sys.excepthook)
        host = Host(tmp_path_factory.mktemp("slicer"))
        host.views.render("3D")  # as in Slicer, the view is there before any scene is closed
        host.load_module()
        host.open_panel()
        yield host
        host.close_panel()
        host.views.close_windows()


@pytest.fixture
def a_host(_running_host):
    from AtlasReplaySlicer.scene.settings import Settings

    host = _running_host
    yield host
    host.application.processEvents()
    errors, unused_answers = host.errors[:], list(dialogs.answers)
    for leftovers in (host.errors, dialogs.answers, dialogs.shown, dialogs.starts):
        leftovers.clear()
    # Closing the scene would end the worker.
    for class_name in ("Segmentation", "MarkupsFiducial", "Table", "Volume", "Transform"):
        for node in nodes(class_name):
            slicer.mrmlScene.RemoveNode(node)
    host.select_module("AtlasReplay")
    host.widget.ui.scoresSection.collapsed = host.widget.ui.troubleshootingSection.collapsed = True
    host.widget.ui.findingsSection.collapsed = True
    host.widget.panel.choices.show(Settings())
    host.widget.panel.onSettingsChanged()
    assert not errors
    assert not unused_answers


@pytest.fixture
def a_user(a_host):
    return User(a_host)


@pytest.fixture
def a_volume(a_user, a_demo):
    return a_user.add(a_demo[0])


@pytest.fixture
def a_segmentation(a_user, a_volume):
    return a_user.segment()
