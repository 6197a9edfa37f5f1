"""PySide6 behind the rules of PythonQt, so that code which only works in PySide fails here too.

A Qt property is a value and hides its getter, unknown attributes cannot be set, enums are flat, signals are
connected by their C++ signature, and a slot gets as many arguments as it has parameters, defaults included.
Where ATLAS_REPLAY_PYTHONQT_MEMBERS names a listing taken from real PythonQt, that decides which members exist.
"""

import enum
import inspect
import json
import os
import sys
import types
import weakref
from pathlib import Path

import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

_LISTING = os.environ.get("ATLAS_REPLAY_PYTHONQT_MEMBERS")
MEMBERS = json.loads(Path(_LISTING).read_bytes()) if _LISTING else {}
_proxies = weakref.WeakValueDictionary()


def _listed_kind(wrapped, name):
    """Return "values" or "callables", or None where the listing does not cover the member. Raise if it is absent."""
    for ancestor in wrapped.__mro__:
        if ancestor.__name__ in MEMBERS:
            for kind, names in MEMBERS[ancestor.__name__].items():
                if name in names:
                    return kind
            raise AttributeError(f"PythonQt's {ancestor.__name__} has no member {name}")
        if name in vars(ancestor):
            break
    return None


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    if not isinstance(value, shiboken6.Shiboken.Object):
        return value
    return _proxies.setdefault(id(value), Proxy(value))


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


def _wrapping(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


def _slot(function):
    parameters = inspect.signature(function).parameters.values()
    takes_all = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
    count = None if takes_all else sum(parameter.kind <= parameter.POSITIONAL_OR_KEYWORD for parameter in parameters)

    def call(*arguments):
        try:
            function(*map(wrap, arguments[:count]))
        except Exception:
            sys.excepthook(*sys.exc_info())

    return call


class Proxy:
    """One wrapped C++ object."""

    __slots__ = ("__weakref__", "_target")

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def _property(self, name):
        name = "objectName" if name == "name" else name
        is_property = isinstance(self._target, QtCore.QObject) and self._target.metaObject().indexOfProperty(name) >= 0
        # PythonQt gives that one name to QTimer's static function.
        is_hidden = _listed_kind(type(self._target), name) == "callables" or name == "singleShot"
        return name if is_property and not is_hidden else None

    def __getattr__(self, name):
        if property_name := self._property(name):
            return wrap(self._target.property(property_name))
        member = getattr(self._target, name)
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"Connect {name} by its signature, since PythonQt may pick another overload")
        return _wrapping(member) if callable(member) and not isinstance(member, type) else member

    def __setattr__(self, name, value):
        property_name = self._property(name)
        if not property_name or not self._target.setProperty(property_name, unwrap(value)):
            raise AttributeError(f"Cannot set {name} to {value!r} on {type(self._target).__name__}")

    def connect(self, signature, function):
        if signature in getattr(self._target, "CPP_SIGNALS", ()):
            getattr(self._target, signature.partition("(")[0]).connect(_slot(function))
        elif self._target.metaObject().indexOfSignal(signature) >= 0:
            QtCore.QObject.connect(self._target, QtCore.SIGNAL(signature), _slot(function))
        else:
            raise AttributeError(f"{type(self._target).__name__} has no signal {signature}")
        return True


class ClassProxy:
    """One wrapped class: its constructor, static functions and enum values."""

    def __init__(self, wrapped):
        self._wrapped = wrapped

    def __call__(self, *arguments):
        return _wrapping(self._wrapped)(*arguments)

    def __getattr__(self, name):
        _listed_kind(self._wrapped, name)
        member = getattr(self._wrapped, name)
        if isinstance(member, type):
            raise AttributeError(f"Enums are flat in PythonQt: leave out {name}")
        if isinstance(member, enum.Enum):
            return member
        if name == "singleShot":
            return lambda delay_ms, function: member(delay_ms, _slot(function))
        return _wrapping(member)


def qt_module(**stand_ins):
    """Return the flat `qt` module, with the given classes in place of Qt's."""

    def find(name):
        if name in stand_ins:
            return ClassProxy(stand_ins[name])
        for source in (QtCore, QtGui, QtWidgets):
            if name.startswith("Q") and hasattr(source, name):
                return ClassProxy(getattr(source, name))
        raise AttributeError(name)

    module = types.ModuleType("qt")
    module.__getattr__ = find
    return module
