"""Installing and repairing Python packages in Slicer's Python. The caller has asked the user."""

import importlib
import importlib.metadata
import subprocess
import sys
import tempfile
from pathlib import Path

import slicer
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer import packages
from AtlasReplaySlicer.packages import OLD_NUMPY, UNTOUCHABLE, versionOf


def installPackages(damaged: list[Requirement]) -> None:
    """Install what is missing, torch first, and each damaged package again. Raises AtlasReplayError."""
    for requirement in (*packages.missingPackages(), *damaged):
        _refuseToReplace(requirement, isDamaged=requirement in damaged)
    try:
        for requirement in packages.missingPackages():
            if requirement.name == "torch":
                _installTorch(requirement)
        if damaged:
            _pipInstall(damaged, "--force-reinstall", "--no-deps")
        # Also when all of them are there, since pip then adds what they in turn lack.
        _pipInstall(packages.requirements())
    except (subprocess.CalledProcessError, OSError, RuntimeError, ImportError) as error:
        message = _(
            "Installing failed ({cause}). Check the network connection, proxy settings and free disk space, "
            "then press Install again. The Python console has pip's own report."
        )
        failedCall = isinstance(error, subprocess.CalledProcessError)
        raise AtlasReplayError(message.format(cause=_("pip gave up") if failedCall else error)) from error
    packages.requirePackages()


def importedVersions() -> dict[str, str | None]:
    """Return the installed version of each package that Slicer has imported. A change in one needs a restart."""
    owners = importlib.metadata.packages_distributions()
    return {name: versionOf(name) for module in owners.keys() & sys.modules.keys() for name in owners[module]}


def _refuseToReplace(requirement: Requirement, isDamaged: bool) -> None:
    version = versionOf(requirement.name)
    if requirement.name.lower() not in UNTOUCHABLE or requirement is OLD_NUMPY or not version:
        return
    if isDamaged:
        cause, remedy = _("Files of {name} {version} are missing or damaged."), _("Install Slicer again.")
    else:
        cause = _("AtlasReplay needs {requirement} and will not replace the installed {version}.")
        remedy = _("Use a newer Slicer.")
    if requirement.name == "torch":
        remedy = _("Uninstall it in the PyTorch Utils module, restart Slicer and press Install.")
    raise AtlasReplayError(f"{cause.format(name=requirement.name, requirement=requirement, version=version)} {remedy}")


def _installTorch(requirement: Requirement) -> None:
    try:
        from PyTorchUtils import PyTorchUtilsLogic
    except ModuleNotFoundError as error:
        message = _("Install the PyTorch extension in the Extensions Manager, restart Slicer and press Install again.")
        raise AtlasReplayError(message) from error
    PyTorchUtilsLogic().installTorch(askConfirmation=False, torchVersionRequirement=str(requirement.specifier))
    importlib.invalidate_caches()
    if not packages.isMet(requirement):
        # Left to pip, torch would come in whichever build the index offers.
        raise AtlasReplayError(_("PyTorch was not installed. Install it in the PyTorch Utils module."))


def _pipInstall(wanted: list[Requirement], *options: str) -> None:
    kept = [name for name in UNTOUCHABLE if name != OLD_NUMPY.name or OLD_NUMPY not in packages.missingPackages()]
    pins = [f"{name}=={version}\n" for name in kept if (version := versionOf(name))]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text("".join(pins))
        slicer.util.pip_install(["--constraint", str(constraints), *options, *map(str, wanted)])
    importlib.invalidate_caches()
