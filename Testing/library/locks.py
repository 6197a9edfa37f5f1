"""Files that another program holds open."""

import errno
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def held_open(path):
    """Windows will not replace, rename or delete an open file. Elsewhere that refusal is imitated."""

    def refusing(change):
        def refuse(*paths, **options):
            if path in map(Path, paths):
                raise PermissionError(errno.EACCES, "Access is denied")
            return change(*paths, **options)

        return refuse

    with path.open("rb"), pytest.MonkeyPatch.context() as patch:
        if sys.platform != "win32":
            for name in ("replace", "rename", "unlink"):
                patch.setattr(os, name, refusing(getattr(os, name)))
        yield
