"""Parsing user input into configs and objects, with one clear message for an error."""

import difflib
import pkgutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from recsweep.core.errors import InputError


class Settings(BaseModel):
    """The base class of a model's settings, which is a frozen pydantic model.

    Declare each setting as a field with a default. An unknown key is an error, as are NaN and
    infinity.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def suggest_name(word: str, known: Iterable[str]) -> str:
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def parse_settings[M: BaseModel](config: type[M], values: Mapping[str, Any], where: str) -> M:
    """Validate `values`; an error starts with `where` and names the key."""
    try:
        return config.model_validate(values)
    except ValidationError as error:
        # A mistyped key also makes the right one missing, so it is the better error to report.
        problem = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = list(config.model_fields)
        hint = suggest_name(key, known) or f" Its keys are: {', '.join(known) or 'none'}."
        raise InputError(f"{where}: unknown key {key!r}.{hint}")
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if not key:
        raise InputError(f"{where}: {message}.")
    given = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
    raise InputError(f"{where}: {key}: {message}{given}.")


def import_object(name: str) -> Any:
    """Import the object `package.module:name`, installed or under the working directory."""
    if not name.startswith("recsweep.") and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"Can't import {name}: {error}") from error
