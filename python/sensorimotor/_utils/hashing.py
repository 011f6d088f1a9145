"""Hashes of values that cover the code of the functions and classes in them."""

# joblib's hasher has no annotations, and `untyped_calls_exclude` misses inherited methods.
# mypy: allow-untyped-calls

import dis
import hashlib
import pickle
import site
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

_LIBRARY_DIRECTORIES: tuple[str | Path, ...] = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    Path(__file__).parents[1],
)


def compute_hash(value: object) -> str:
    """Return a hash of `value` that is stable across processes.

    A function counts by its file, bytecode, defaults and closure. Outside installed libraries,
    the globals that it names and the attributes of classes count too, recursively.
    """
    hasher = _CodeHasher()
    hasher.save(value)
    hasher.is_strict = False
    # A queue that grows during the loop, since a call graph can exceed the recursion limit.
    for description in hasher.descriptions:
        hasher.save(description)
    return str(hasher.hash(None))


class _CodeHasher(NumpyHasher):
    """joblib's hasher, which by itself identifies functions and classes only by name."""

    def __init__(self) -> None:
        super().__init__("sha1")
        self.is_strict = True
        self.descriptions: list[list[Any]] = []
        # Holding each object keeps its id from being reused.
        self._visited: dict[int, tuple[int, object]] = {}

    def save(self, obj: Any) -> None:
        if id(obj) in self._visited:
            super().save(["reference", self._visited[id(obj)][0]])
        elif isinstance(obj, set | frozenset):
            super().save([type(obj), sorted(obj, key=repr)])
        elif isinstance(obj, MethodType):
            super().save(["method", obj.__func__, obj.__self__])
        elif isinstance(obj, MappingProxyType):
            super().save(dict(obj))
        elif (description := _describe_code(obj)) is not None:
            self._visited[id(obj)] = len(self._visited), obj
            self.descriptions.append(description)
            self.save(obj)
        else:
            try:
                super().save(obj)
            except TypeError, RuntimeError, pickle.PicklingError:
                # Code may refer to a lock or an open file, which has no value to hash.
                if self.is_strict:
                    raise
                self.save(type(obj))

    def memoize(self, obj: Any) -> None:
        # Whether equal tuples are one object depends on how their module was compiled.
        if type(obj) is not tuple:
            super().memoize(obj)


def _describe_code(obj: Any) -> list[Any] | None:
    """Return the values that determine the behavior of `obj`, or None if it is plain data."""
    match obj:
        case FunctionType():
            path = obj.__code__.co_filename
            is_library = _is_library(obj.__globals__.get("__file__"))
            return [
                obj.__qualname__,
                _hash_file(path),
                obj.__code__,
                obj.__defaults__,
                obj.__kwdefaults__,
                obj.__closure__,
                vars(obj),
                None if is_library else _collect_globals(obj),
            ]
        case CodeType():
            signature = obj.co_argcount, obj.co_kwonlyargcount, obj.co_varnames, obj.co_flags
            return [obj.co_code, obj.co_consts, obj.co_names, obj.co_exceptiontable, signature]
        case CellType():
            with suppress(ValueError):  # The variable is unbound.
                return ["cell", obj.cell_contents]
            return ["cell"]
        case ModuleType():
            return [obj.__name__, _hash_file(vars(obj).get("__file__"))]
        case type():
            module_path = getattr(sys.modules.get(obj.__module__), "__file__", None)
            identity = [obj.__module__, obj.__qualname__, _hash_file(module_path)]
            if obj.__module__ in sys.stdlib_module_names or _is_library(module_path):
                return identity
            return [identity, obj.__bases__, _collect_class_attributes(obj)]
        case property():
            return [obj.fget, obj.fset]
        case staticmethod() | classmethod():
            return [type(obj), obj.__func__]
        case partial():
            return None
    if callable(obj) and "__wrapped__" in getattr(obj, "__dict__", ()):
        module_path = getattr(sys.modules.get(type(obj).__module__), "__file__", None)
        # A library's wrapper, such as `functools.cache`, pickles by name or holds run-time state.
        if _is_library(module_path):
            return [type(obj), obj.__wrapped__]
    return None


def _collect_globals(function: FunctionType) -> list[tuple[str, Any]]:
    """Return the globals that `function` names, and the module attributes that it names."""
    codes, namespaces, values = [function.__code__], [function.__globals__], []
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    names = sorted({name for code in codes for name in code.co_names})
    global_names = [
        instruction.argval
        for code in codes
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    ]
    for index, namespace in enumerate(namespaces):
        for name in filter(namespace.__contains__, names if index else global_names):
            values.append((name, value := namespace[name]))
            if (
                isinstance(value, ModuleType)
                and value.__name__ not in sys.stdlib_module_names
                and not _is_library(vars(value).get("__file__"))
                and all(vars(value) is not visited for visited in namespaces)
            ):
                namespaces.append(vars(value))
    return values


def _collect_class_attributes(cls: type) -> dict[str, Any]:
    """Return the attributes of `cls`, without the metadata that Python adds lazily."""
    return {
        name: value
        for name, value in vars(cls).items()
        if not name.startswith("__") or (callable(value) and not name.startswith("__annotate"))
    }


def _is_library(path: str | None) -> bool:
    return path is not None and any(map(Path(path).is_relative_to, _LIBRARY_DIRECTORIES))


def _hash_file(path: str | None) -> str | None:
    """Return the hash of the Python source at `path`, or None if there is none."""
    if path and path.endswith(".py") and Path(path).is_file():
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return None
