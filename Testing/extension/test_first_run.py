"""The real pip installs tiny wheels, made here, into a folder of the test's own."""

import importlib.metadata
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from host import dialogs


def write_wheel(folder, name, version, needs=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        requirement = f"Requires-Dist: {needs}\n" if needs else ""
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirement}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}_code.py", "whole = True\n")
        wheel.writestr(f"{info}/RECORD", f"{name}_code.py,,13\n")


@pytest.fixture
def needing(a_user, tmp_path, monkeypatch):
    """A function that opens the panel as if the library had these requirements."""
    from AtlasReplaySlicer import packages

    for name, value in {"NO_INDEX": 1, "FIND_LINKS": tmp_path, "TARGET": tmp_path / "site", "UPGRADE": 1}.items():
        monkeypatch.setenv(f"PIP_{name}", str(value))
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(packages, "REQUIREMENTS", tmp_path / "requirements.txt")

    def reopen(requirements):
        packages.REQUIREMENTS.write_text(requirements)
        a_user.host.select_module("AtlasReplay")

    yield reopen
    monkeypatch.undo()
    a_user.host.widget.panel.installing._needsRestart = False
    a_user.host.widget.panel.installing.ready()


def test_packages_are_installed_only_after_asking(a_user, needing, tmp_path):
    write_wheel(tmp_path, "tinyneed", "1.0")
    needing("tinyneed>=1")
    assert "tinyneed" in a_user.ui.packagesLabel.text

    a_user.click("segmentButton", dialogs.CANCEL)
    assert "tinyneed" in dialogs.shown[0]
    assert not (tmp_path / "site").exists()

    a_user.click("installButton", dialogs.OK)
    assert importlib.metadata.version("tinyneed") == "1.0"
    assert not a_user.ui.packagesLabel.visible


def test_slicers_numpy_is_never_replaced_and_a_failure_says_what_to_do(a_user, needing, tmp_path):
    write_wheel(tmp_path, "greedy", "1.0", needs="numpy>=999")
    write_wheel(tmp_path, "numpy", "999.0")
    needing("greedy")

    a_user.click("installButton", dialogs.OK)

    assert not list(tmp_path.glob("site/*"))
    assert "press Install again" in a_user.ui.packagesLabel.text
    assert a_user.ui.installButton.enabled


def test_another_extensions_torch_is_left_alone(a_user, needing):
    needing("torch>=999")

    a_user.click("installButton", dialogs.OK)

    assert "will not replace the installed" in a_user.ui.packagesLabel.text


def test_torch_comes_first_and_through_the_pytorch_extension(a_user, needing, tmp_path, monkeypatch):
    real_version, installed_before_torch = importlib.metadata.version, []
    monkeypatch.setattr(
        importlib.metadata,
        "version",
        lambda name: real_version("absent" if name == "torch" and not installed_before_torch else name),
    )
    write_wheel(tmp_path, "tinyneed", "1.0")
    write_wheel(tmp_path, "torch", real_version("torch"))  # with a target folder, pip overlooks the installed one
    needing("tinyneed\ntorch>=2.2")
    a_user.click("installButton", dialogs.OK)
    assert "Install the PyTorch extension" in a_user.ui.packagesLabel.text

    logic = SimpleNamespace(installTorch=lambda **options: installed_before_torch.append(list(tmp_path.glob("site/*"))))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", SimpleNamespace(PyTorchUtilsLogic=lambda: logic))
    a_user.click("installButton", dialogs.OK)

    assert installed_before_torch == [[]]
    assert not a_user.ui.packagesLabel.visible


def test_an_old_torch_beside_numpy_2_gets_numpy_1_and_a_restart(a_user, needing, tmp_path):
    write_wheel(tmp_path, "torch", "2.2.2")
    write_wheel(tmp_path, "numpy", "1.26.4")
    zipfile.ZipFile(next(tmp_path.glob("torch*.whl"))).extractall(tmp_path / "site")
    ui, restarts = a_user.ui, a_user.host.restarts
    needing("torch>=2.2\nnumpy>=1.26")
    assert "PyTorch 2.2.2 cannot work with NumPy 2" in ui.packagesLabel.text

    a_user.click("segmentButton", dialogs.OK, dialogs.NO)

    assert (importlib.metadata.version("numpy"), importlib.metadata.version("torch")) == ("1.26.4", "2.2.2")
    assert "restart Slicer" in ui.packagesLabel.text
    assert (a_user.host.restarts, ui.installButton.visible) == (restarts, False)
    a_user.click("restartButton", dialogs.YES)
    assert a_user.host.restarts == restarts + 1


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("cut")])
def test_repair_mends_a_package_that_another_one_needs(a_user, needing, tmp_path, damage):
    write_wheel(tmp_path, "tinyneed", "1.0", needs="deepneed")
    write_wheel(tmp_path, "deepneed", "1.0")
    needing("tinyneed")
    a_user.click("installButton", dialogs.OK)
    damage(code := tmp_path / "site" / "deepneed_code.py")
    a_user.expand("troubleshootingSection")

    a_user.click("repairButton", dialogs.OK)

    assert "to be installed again: deepneed." in dialogs.shown[-1]
    assert code.read_text() == "whole = True\n"
    assert a_user.ui.packagesLabel.text == "The Python packages are in order."


def test_sound_packages_are_not_called_damaged(a_host):
    from AtlasReplaySlicer.packages import damagedPackages

    assert damagedPackages() == []
