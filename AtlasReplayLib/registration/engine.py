"""VoxelMorph's layers, imported without its plotting and file helpers, which take as long to load as torch does."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_HELPERS = ("neurite.py.plot", "neurite.py.dataproc", "neurite.py.utils", "voxelmorph.py.utils")


class _Deferred(ModuleType):
    """Stands for a module until another part of the program uses it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # the import system asks for these
            raise AttributeError(name)
        return getattr(import_module(self.__name__), name)


def _layers() -> ModuleType:
    deferred = {name: _Deferred(name) for name in _HELPERS if name not in sys.modules}
    sys.modules.update(deferred)
    try:
        from voxelmorph.nn import modules
    finally:
        for name in deferred:
            del sys.modules[name]
    return modules


layers = _layers()
