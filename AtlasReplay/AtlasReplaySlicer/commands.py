"""Running the command line's own code in a child process."""

import os
import sys
from pathlib import Path

from AtlasReplayLib.errors import AtlasReplayError
from AtlasReplaySlicer.child import ChildProcess
from AtlasReplaySlicer.packages import requirePackages

_OWN_COMMAND_LINE = Path("/proc/self/cmdline")


def scriptArguments() -> list[str]:
    """Return what was typed after the script. On X11, Qt takes --name and its value before any script sees them."""
    arguments = sys.argv[1:]
    if sys.platform == "linux" and "--name" not in arguments:
        typed = os.fsdecode(_OWN_COMMAND_LINE.read_bytes()).split("\0")[:-1]
        if "--name" in typed:
            arguments += typed[typed.index("--name") :][:2]
    return arguments


def runCommand(arguments: list[str]) -> int:
    """Run `atlas-replay` with these arguments, pass on what it prints, and return its exit status. No dialogs."""
    child = ChildProcess(onLog=lambda text: print(text, end="", file=sys.stderr, flush=True))
    try:
        requirePackages()
        return child.call({"job": "command", "arguments": arguments}, lambda text: print(text, end="", flush=True))
    except AtlasReplayError as error:
        print("atlas-replay:", error, file=sys.stderr)
        return 1
    finally:
        child.stop(wait=True)
