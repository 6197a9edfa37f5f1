"""`python -m host SCRIPT [ARGUMENT...]` acts as `Slicer --no-main-window --python-script SCRIPT [ARGUMENT...]`."""

import runpy
import sys
import tempfile
from pathlib import Path

from host.application import Host

NEVER_QUIT = 99

with tempfile.TemporaryDirectory() as folder:
    host = Host(Path(folder))
    host.window.setObjectName("")
    sys.argv = sys.argv[1:]
    if "--name" in sys.argv:  # as Qt does on X11
        del sys.argv[sys.argv.index("--name") : sys.argv.index("--name") + 2]
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())
    # Here the real application would stay open for ever.
    sys.exit(NEVER_QUIT)
