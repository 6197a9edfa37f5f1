import re
import subprocess
import sys

import pytest
from library.processes import COMMAND, run_command

from AtlasReplayLib.cli.main import COMMANDS, main
from AtlasReplayLib.cli.terminal import progress_bars


def test_help_lists_every_command_and_imports_nothing_heavy():
    finished, modules = run_command("--help")
    assert finished.returncode == 0
    assert all(command in finished.stdout.split("options:")[0] for command in COMMANDS)
    assert not modules & {"torch", "SimpleITK", "pydicom"}


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["unknown"],
        ["segment", "a.nii"],
        ["segment", "a.nii", "-o", "b.nii", "--psa", "high"],
        ["segment", "a.nii", "-o", "b.nii", "--coil", "surface", "--prototype", "x"],
        ["batch", "a", "-o", "b", "--format", "doc"],
    ],
)
def test_wrong_usage_has_status_2(capsys, arguments):
    assert main(arguments) == 2
    assert "usage: atlas-replay" in capsys.readouterr().err


def test_ctrl_c_ends_without_a_traceback(capsys, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("AtlasReplayLib.imaging.reading.open_scan", interrupt)
    assert main(["segment", "a.nii", "-o", "b.nii"]) == 130
    assert capsys.readouterr().err == "atlas-replay: Interrupted.\n"


def test_a_closed_pipe_ends_without_a_traceback():
    with subprocess.Popen([*COMMAND, "info"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_stage_that_comes_again_gets_a_bar_again(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bars() as show:
        for stage, total in (("Checking", 24), ("Training", 500), ("Checking", 5)):
            show(stage, 1, total)
            show(stage, total, total)
    assert re.findall(r"(\w+): 100%.*?\| (\d+)/", capsys.readouterr().err)[-1] == ("Checking", "5")
