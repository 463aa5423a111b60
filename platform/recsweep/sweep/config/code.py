"""Hashes of the code that an entry's results depend on. Comments and docstrings don't count."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from recsweep.algos.registry import MODELS, REGISTERED_CLASSES
from recsweep.core.errors import InputError
from recsweep.core.settings import import_object
from recsweep.sweep.config.notebook import describe_class, is_importable
from recsweep.sweep.jobs import hash_json

PACKAGE = Path(__file__).parents[2]
OBJECT_NAME = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.<>]*")
SCORING_PATH = ("recsweep.evaluation.run",)
# The data has a hash of its own, and the registry names every model.
SCORING_MODULES = re.compile(r"recsweep\.(algos(?!\.registry)|core|envs|evaluation|training)\b")
AUDIT_MODULE = "recsweep.evaluation.ranking.leak"
"""It imports the models that it audits, which are no part of the scoring path."""


def hash_entry_code(objects: dict[str, Any]) -> str:
    """Hash the scoring path and all that `objects`, from `import_objects`, import."""
    modules, classes = set(SCORING_PATH), []
    for name, obj in sorted(objects.items()):
        if is_importable(name):
            modules.add(name.partition(":")[0])
        else:
            classes.append(describe_class(obj, modules))
    files = {
        name: path
        for m in filter(is_user_module, modules)
        for name, path in find_user_files(m).items()
    }
    modules.update(name for path in files.values() for name in _iter_imports(path, ()))
    return hash_json(
        [
            classes,
            _hash_files(files),
            _hash_files(_find_files(modules, PACKAGE.parent, SCORING_MODULES.match)),
        ]
    )


def import_objects(value: Any) -> dict[str, Any]:
    """Import every model and every `package.module:name` that a part of a config names."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return {name: obj for item in items for name, obj in import_objects(item).items()}
    if not (isinstance(value, str) and OBJECT_NAME.fullmatch(name := MODELS.get(value, value))):
        return {}
    try:
        obj = REGISTERED_CLASSES.get(name) or import_object(name)
    except InputError:
        return {}  # text that only looks like a name
    if not (is_importable(name) or isinstance(obj, type)):
        raise InputError(f"Workers can't import {name}. Move it to a module of its own.")
    return {name: obj}


def is_user_module(module: str) -> bool:
    on_disk = getattr(sys.modules.get(module), "__file__", None)
    return bool(on_disk) and module.partition(".")[0] not in ("recsweep", "__main__")


def get_import_root(module: str) -> Path:
    """The directory from which an imported module is found."""
    path = Path(sys.modules[module].__file__ or "").absolute()
    return path.parents[module.count(".") + (path.name == "__init__.py")]


def is_installed(module: str) -> bool:
    return get_import_root(module).name in ("site-packages", "dist-packages")


def hash_user_code(module: str) -> str:
    return _hash_files(find_user_files(module))


def find_user_files(module: str) -> dict[str, Path]:
    """The module and its transitive imports from the same root, including those in functions."""
    prefix = re.escape(module.partition(".")[0]) + r"\b" if is_installed(module) else ""
    return _find_files(
        [module], get_import_root(module), re.compile(rf"(?!recsweep\b){prefix}").match
    )


def _find_files(
    modules: Iterable[str], root: Path, include: Callable[[str], Any]
) -> dict[str, Path]:
    files: dict[str, Path] = {}
    queue, seen = list(modules), {""}
    while queue:
        if (name := queue.pop()) in seen or not include(name):
            continue
        seen.add(name)
        queue.append(name.rpartition(".")[0])
        stem = Path(*name.split("."))
        for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if (root / file).is_file():
                files[str(file)] = root / file
                queue += (
                    _iter_imports(root / file, file.parent.parts) if name != AUDIT_MODULE else []
                )
                break
    return dict(sorted(files.items()))


def _iter_imports(path: Path, package: tuple[str, ...]) -> Iterator[str]:
    for node in _parse_source(path, path.read_bytes())[1]:
        start: list[str] = []
        if isinstance(node, ast.ImportFrom):
            start += package[: len(package) + 1 - node.level] if node.level else ()
            start += [node.module] if node.module else []
        yield from (".".join([*start, alias.name]) for alias in node.names)


def _hash_files(files: dict[str, Path]) -> str:
    return hash_json(
        {name: _parse_source(path, path.read_bytes())[0] for name, path in files.items()}
    )


@cache
def _parse_source(path: Path, source: bytes) -> tuple[str, list[ast.Import | ast.ImportFrom]]:
    """A file's hash and its imports. Empty fields don't count: Python's versions differ there."""
    imports = []

    def normalize(node: Any) -> Any:
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.append(node)
        if isinstance(node, list):
            return [normalize(child) for child in node if not _is_docstring(child)]
        if isinstance(node, ast.AST):
            fields = {key: normalize(x) for key, x in vars(node).items() if key in node._fields}
            return [type(node).__name__, {k: x for k, x in fields.items() if x not in ("None", [])}]
        return ascii(node)

    try:
        return hash_json(normalize(ast.parse(source))), imports
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from error


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
