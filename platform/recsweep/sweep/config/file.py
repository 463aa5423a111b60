"""Finding a config and reading it into plain mappings."""

import math
import os
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from recsweep.algos.registry import get_model_name
from recsweep.core.errors import InputError
from recsweep.core.settings import suggest_name

SHIPPED = Path(__file__).parents[2] / "tune_configs"
MAX_EXPANDED_LENGTH = 1_000_000

ConfigSource = str | Path | Mapping[str, Any]


class ConfigFile(NamedTuple):
    name: str
    location: str
    """The config's label in error messages."""
    values: dict[str, Any]
    shipped: bool


class Loader(yaml.SafeLoader):
    """Reads configs and `--set` values. Keys are strings, and alias expansion is bounded."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream)
        self._length, self._lengths = 0.0, dict[Any, float]()

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()  # type: ignore[no-untyped-call]
        before = self._length
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._length += self._lengths.get(node, math.inf)  # an alias inside its own anchor
            if self._length > MAX_EXPANDED_LENGTH:
                problem = f"its aliases expand to more than {MAX_EXPANDED_LENGTH:,} characters"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        else:
            self._length += 2 + len(getattr(event, "value", ""))
            self._lengths[node] = self._length - before
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                # YAML would let the later of two equal keys win, and read `off` or `16` as values.
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-3 as text.
Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


def list_shipped_configs() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_config(source: ConfigSource) -> ConfigFile:
    """A shipped name takes precedence over a file name; `./chrl` selects the file."""
    if isinstance(source, Mapping):
        return ConfigFile("sweep", "config", to_plain(source), shipped=False)
    names = list_shipped_configs()
    path = SHIPPED / f"{source}.yaml" if source in names else Path(source).expanduser()
    if not os.path.lexists(path):
        hint = suggest_name(path.stem, names) or f" The shipped ones are: {', '.join(names)}."
        raise InputError(f"{source}: there is no such file or shipped config.{hint}")
    try:
        with path.open("rb") as stream:
            values = to_plain(yaml.load(stream, Loader))
    except OSError as error:
        raise InputError(f"Can't read {source}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source} is not YAML: {str(error).splitlines()[0]}.") from error
    if not isinstance(values, dict):
        raise InputError(
            f"{source} is not a sweep's config, which is YAML with a `models` key. "
            "A log goes after --data."
        )
    return ConfigFile(path.stem, str(source), values, path.resolve().parent == SHIPPED.resolve())


def to_plain(value: Any, classes: dict[str, type] | None = None) -> Any:
    """Deep-copy `value` into dicts and lists, without the sharing that YAML aliases create.

    A model's class becomes its name. `classes` holds the classes seen so far, by name.
    """
    classes = {} if classes is None else classes
    if isinstance(value, type):
        if classes.setdefault(name := get_model_name(value), value) is not value:
            raise InputError(
                f"Two different classes are both called {name}, so a sweep can't tell them apart. "
                "Give each a name of its own, or make their difference a setting."
            )
        return name
    if isinstance(value, Mapping):
        return {to_plain(key, classes): to_plain(item, classes) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_plain(item, classes) for item in value]
    return value
