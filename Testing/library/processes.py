"""Running the product in a process of its own."""

import subprocess
import sys
import time

TIMEOUT_S = 600
COMMAND = (sys.executable, "-m", "AtlasReplayLib")
_REPORTING_IMPORTS = """
import sys
from AtlasReplayLib.cli.main import main
status = main(sys.argv[1:])
print(*sys.modules)
sys.exit(status)
"""


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=TIMEOUT_S, **options)


def run_command(*arguments, limits=None, **options):
    """Run `atlas-replay` under resource limits by name. Return the finished process and the modules it imported."""
    setup = "".join(f"import resource as r; r.setrlimit(r.{name}, ({n}, {n}))\n" for name, n in (limits or {}).items())
    finished = run_python(setup + _REPORTING_IMPORTS, *arguments, **options)
    return finished, set(finished.stdout.splitlines()[-1].split()) if finished.stdout else set()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
