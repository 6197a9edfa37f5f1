"""The project's CMake files run against a stand-in for Slicer's macros, which copies files where Slicer's would."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from extension.user import CHECKOUT, run_without_window

SLICER_CONFIG = """
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} "${CMAKE_CURRENT_LIST_DIR}/empty.cmake")
endforeach()
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "WITH_SUBDIR;WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  if(MY_WITH_SUBDIR)
    get_filename_component(subdir "${CMAKE_CURRENT_SOURCE_DIR}" NAME)
  endif()
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    configure_file("${file}" "${CMAKE_BINARY_DIR}/modules/${subdir}/${file}" COPYONLY)
  endforeach()
endfunction()
"""
SELF_TEST = """
import sys
from pathlib import Path
from host.application import Host
module = Host.running.load_module(Path(sys.argv[1]))
module.AtlasReplayTest().runTest()
print(sys.modules["AtlasReplayLib"].__file__)
sys.exit(0)
"""


@pytest.fixture(scope="module")
def a_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "empty.cmake").touch()
    subprocess.run(["cmake", "-S", CHECKOUT, "-B", folder, f"-DSlicer_DIR={folder}"], check=True, capture_output=True)
    return folder / "modules"


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in files if path.name != "CMakeLists.txt"}


def test_every_shipped_file_is_in_the_build(a_build):
    library = {f"AtlasReplayLib/{name}" for name in files_in(CHECKOUT / "AtlasReplayLib")}

    assert "AtlasReplayLib/models/prostate.safetensors" in library
    assert files_in(a_build) == files_in(CHECKOUT / "AtlasReplay") | library


def test_the_built_extension_passes_its_self_test_beside_another_release(a_build, tmp_path):
    (tmp_path / "site" / "AtlasReplayLib").mkdir(parents=True)
    (tmp_path / "site" / "AtlasReplayLib" / "__init__.py").write_text("__version__ = '0.0.1'")
    (tmp_path / "self_test.py").write_text("import AtlasReplayLib\n" + SELF_TEST)

    finished = run_without_window(tmp_path / "self_test.py", a_build, cwd=tmp_path, first_on_path=[tmp_path / "site"])

    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines()[-1].startswith(str(a_build))


def test_the_catalog_entry_and_cmake_name_the_same_dependency():
    (dependency,) = json.loads((CHECKOUT / "AtlasReplay.json").read_text())["build_dependencies"]

    assert f'set(EXTENSION_DEPENDS "{dependency}")' in (CHECKOUT / "CMakeLists.txt").read_text()


def test_the_catalog_can_read_every_address_as_text_and_all_start_alike():
    address = json.loads((CHECKOUT / "AtlasReplay.json").read_text())["scm_url"].removesuffix(".git")
    pattern = r'set\(EXTENSION_(?:HOMEPAGE|ICONURL|SCREENSHOTURLS) "([^"]+)"\)'
    homepage, *pictures = re.findall(pattern, (CHECKOUT / "CMakeLists.txt").read_text())

    assert homepage == address and address.rpartition("/")[2].startswith("Slicer")
    assert [(CHECKOUT / url.removeprefix(f"{address}/raw/main/")).is_file() for url in pictures] == [True, True]


def test_verdict_and_figures_come_before_the_scores_which_are_folded_away():
    form = ElementTree.parse(CHECKOUT / "AtlasReplay/Resources/UI/AtlasReplay.ui")
    *_, section, scores = form.find(".//widget[@name='resultSection']").iter("widget")

    assert (scores.get("name"), section.findtext("property[@name='collapsed']/bool")) == ("scoresList", "true")


def test_every_control_has_a_tooltip():
    widgets = ElementTree.parse(CHECKOUT / "AtlasReplay/Resources/UI/AtlasReplay.ui").iter("widget")
    passive = ("QLabel", "QProgressBar", "QWidget", "qMRMLWidget", "ctkCollapsibleButton")
    controls = {each.get("name"): each for each in widgets if each.get("class") not in passive}

    assert "segmentButton" in controls
    assert [name for name, each in controls.items() if each.find("property[@name='toolTip']") is None] == []
