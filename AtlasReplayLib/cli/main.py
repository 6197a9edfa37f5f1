"""The `atlas-replay` program."""

import argparse
import errno
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from AtlasReplayLib import __version__
from AtlasReplayLib.errors import AtlasReplayError, Option
from AtlasReplayLib.garbage import collect_rarely

# Modules of this package. Each has add_parser(subparsers), which adds a parser of its own name, and run(args).
COMMANDS = (
    "demo",
    "segment",
    "measure",
    "convert",
    "compare",
    "batch",
    "evaluate",
    "train",
    "finetune",
    "info",
    "study",
)
_INTERRUPTED_STATUS = 130
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # the second on Windows


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 0 for a result, 1 for a refusal or failure, 2 for wrong usage."""
    argv = sys.argv[1:] if argv is None else argv
    _print_in_utf8()
    try:
        args = _parser(argv).parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        status = int(import_module(f"{__package__}.{args.command}").run(args))
        sys.stdout.flush()
        return status
    except OSError as error:
        if error.filename or error.errno not in _CLOSED_PIPE:
            raise
        # The reader, such as `head`, has seen enough. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except AtlasReplayError as error:
        return _fail(error.worded(_flag))
    except MemoryError:
        return _fail("Not enough memory. Close other programs or crop the scan.")
    except KeyboardInterrupt:
        return _fail("Interrupted.", _INTERRUPTED_STATUS)


def program() -> int:
    """Do as `main` does, in a process that ends afterwards."""
    collect_rarely()
    status = main()
    gc.freeze()  # spares the last collection too
    return status


def _print_in_utf8() -> None:
    """Windows gives a pipe or a file a code page that lacks most of the letters in people's paths."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the worker's output is not
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="atlas-replay",
        description="Segment the prostate in T2 MRI by registering a prototype to the scan.",
        epilog="Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # A named command does not wait for the others' imports.
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        import_module(f"{__package__}.{name}").add_parser(subparsers)
    return parser


def _flag(option: Option) -> str:
    return f"--{option.name}" + (f' "{option.value}"' if isinstance(option.value, str) else "")


def _fail(message: str, status: int = 1) -> int:
    # One line, but for the items of a list.
    print("atlas-replay:", re.sub(r"\n(?!- )", " ", message), file=sys.stderr)
    return status
