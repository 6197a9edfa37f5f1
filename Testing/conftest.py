import os
from importlib.util import find_spec
from pathlib import Path

import pytest

collect_ignore = [] if find_spec("slicer") else ["extension"]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="skip the tests marked slow")


def pytest_itemcollected(item):
    if item.config.getoption("--quick") and item.get_closest_marker("slow"):
        item.add_marker(pytest.mark.skip(reason="slow"))
    if item.path.parent.name == "extension":
        item.add_marker("slicer")


@pytest.fixture(scope="session")
def a_model():
    from AtlasReplayLib import Model

    return Model.load(device="cpu")


@pytest.fixture(scope="session")
def a_demo():
    """The synthetic demo scan and its true mask."""
    from AtlasReplayLib.segmentation.demo import demo_scan

    return demo_scan()


@pytest.fixture(scope="module")
def brief_runs():
    """A run of a few steps would spend nearly all of its time on calibrating and on synthetic scans."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("AtlasReplayLib.learning.calibration._MOST_CASES", 1)
        patch.setattr("AtlasReplayLib.learning.comparison._SYNTHETIC_SCANS", 1)
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ATLAS_REPLAY_DATA"):
        pytest.skip("needs real scans: set ATLAS_REPLAY_DATA (see docs/development.md)")
    return Path(os.environ["ATLAS_REPLAY_DATA"])


@pytest.fixture(scope="session")
def released(real_data):
    """What users stored with release 0.2.0."""
    return real_data.parent / "released" / "0.2.0"
