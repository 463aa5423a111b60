"""Classes from a notebook or a script. They have no file to hash, and reach workers as pickles."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial, partialmethod
from types import CodeType, FunctionType, ModuleType
from typing import Any

from recsweep.core.errors import InputError
from recsweep.core.settings import import_object


def is_importable(name: str) -> bool:
    """Whether another process can import `name`, given as `package.module:name`."""
    return "<locals>" not in name and not name.startswith("__main__:")


def describe_class(model: type, modules: set[str]) -> Any:
    """Return `model`'s bytecode and dependencies as JSON, and add user modules to `modules`."""
    from ray import cloudpickle

    seen: dict[int, Any] = {}

    def describe_code(body: CodeType, scope: dict[str, Any]) -> list[Any]:
        def describe_operand(step: dis.Instruction, used: Any) -> Any:
            return (
                describe_code(step.argval, scope)
                if isinstance(step.argval, CodeType)
                else describe(used)
            )

        return [
            (s.opname, describe(s.argval), describe_operand(s, x))
            for s, x in _iter_instructions(body, scope)
        ]

    def describe(value: Any) -> Any:
        if isinstance(value, str | bytes | int | float | None):
            return ascii(value)
        if isinstance(value, list | tuple | dict):
            return list(map(describe, value.items() if isinstance(value, dict) else value))
        if isinstance(value, set | frozenset):
            return sorted(map(ascii, value))
        if isinstance(value, CodeType) or id(value) in seen:
            return getattr(value, "__qualname__", "")
        seen[id(value)] = value
        if isinstance(value, ModuleType) or (
            isinstance(value, type | FunctionType)
            and is_importable(f"{value.__module__}:{value.__qualname__}")
        ):
            name = getattr(value, "__module__", value.__name__)
            file = getattr(sys.modules.get(name), "__file__", None) or sys.prefix
            if name.startswith("recsweep.") or not file.startswith((sys.prefix, sys.base_prefix)):
                modules.add(name)
            return [name, value.__name__]
        if isinstance(value, FunctionType):
            _stringify_unresolved_annotations(value)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            captured = describe([cells, value.__defaults__, value.__kwdefaults__])
            return [describe_code(value.__code__, value.__globals__), captured]
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if _is_user_defined(k, v)}
            return describe([value.__bases__, members])
        if isinstance(value, partial | partialmethod):
            return describe([value.func, value.args, value.keywords])
        if inner := next(filter(None, (getattr(value, n, None) for n in WRAPPER_ATTRIBUTES)), None):
            return describe(inner)
        return hashlib.sha256(cloudpickle.dumps(value)).hexdigest()

    return describe(model)


def _stringify_unresolved_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates annotations, which may name types that only a type checker imports."""
    try:
        inspect.get_annotations(function)
    except NameError:
        from annotationlib import Format, get_annotations

        function.__annotations__ = get_annotations(function, format=Format.STRING)


def _iter_instructions(
    body: CodeType, scope: dict[str, Any]
) -> Iterator[tuple[dis.Instruction, Any]]:
    """Each instruction, with the global value or the module that it names, if any."""
    used, package = None, ""
    for step in dis.get_instructions(body):
        owner, used = used, None
        if step.opname == "LOAD_GLOBAL":
            used = scope.get(step.argval)
        elif step.opname in ("IMPORT_NAME", "IMPORT_FROM"):
            name = step.argval if step.opname == "IMPORT_NAME" else f"{package}.{step.argval}"
            package = name if step.opname == "IMPORT_NAME" else package
            with suppress(InputError):  # the import may be optional
                used = import_object(name)
        elif step.opname == "LOAD_ATTR" and isinstance(owner, ModuleType):
            used = getattr(owner, step.argval, None)
        yield step, used if step.opname == "LOAD_GLOBAL" or isinstance(used, ModuleType) else None


WRAPPER_ATTRIBUTES = ("__wrapped__", "fget", "func")
"""The attributes in which decorators and properties store the wrapped function."""


def _is_user_defined(name: str, value: Any) -> bool:
    """Whether a class's attribute is the user's, rather than Python's or Pydantic's."""
    if name == "__annotate_func__":  # its closure holds the class's whole namespace
        return False
    return isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
