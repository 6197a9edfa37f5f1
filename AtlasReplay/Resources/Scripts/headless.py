"""Run an atlas-replay command in Slicer without a window, and quit with its exit status.

Slicer --no-splash --no-main-window --python-script headless.py segment SCAN -o MASK
Slicer --no-splash --no-main-window --python-script headless.py batch FOLDER -o RESULTS
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path


def main() -> int:
    # Slicer stays open after an uncaught exception, so none may leave this function.
    try:
        sys.path.append(str(Path(__file__).resolve().parents[2]))
        import_module("AtlasReplay")
        commands = import_module("AtlasReplaySlicer.commands")
        return commands.runCommand(commands.scriptArguments())
    except BaseException:
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
