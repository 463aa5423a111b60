"""Write docs/api.md from the docstrings: `python docs/make_api.py`."""

import re
import textwrap
from pathlib import Path

import griffe

import recsweep

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

This page is made from the docstrings by `python docs/make_api.py`. For examples, see
[Comparing a model](comparing-a-model.md) and [Using a model](using-a-model.md).
"""

# Paths are relative to `recsweep`. An export that is not named here joins the last section.
SECTIONS = {
    "Evaluating and tuning": ["evaluate", "tune", "report", "reproduce"],
    "Data": ["load_data", "describe_data", "ReadOptions", "data.interactions.Interactions"],
    "Saved models": ["fit", "load_model", "SavedModel", "serving.saved.Receipt"],
    "Writing a model": [
        *("Recommender", "Settings", "Histories", "FitContext", "core.items.ItemFeatures"),
        *("core.recommender.Reason", "core.recommender.SparseScores", "Trainer", "TrainerSettings"),
    ],
    "Writing a policy": [
        "Policy",
        *(f"core.environment.{name}" for name in ("Record", "Environment", "Episodes", "Step")),
        *("core.environment.Observation", "core.policy.Action", "core.environment.UserModel"),
        "core.trajectories.Trajectories",
    ],
    "Environments": [
        *("make_env", "runtime.local.local_ray"),
        *("envs.gridworld.GridworldEnv", "envs.gridworld.GridworldVectorEnv"),
        *("envs.history_revision.Revision", "envs.history_revision.ranking"),
    ],
    "Agents on batches": [
        *(f"algos.rllib.parts.{name}" for name in ("PolicyModule", "BatchEnvRunner", "Rollout")),
        *("algos.rllib.parts.BatchLearner", "algos.rllib.batch.batch_config"),
        "algos.rllib.trainer.AlgorithmTrainer",
    ],
    "Errors and other types": ["InputError"],
}

# These classes extend Gymnasium's or RLlib's, which document the rest of their methods.
DOCUMENTED_MEMBERS = {
    "GridworldEnv": {"from_users", "move"},
    "GridworldVectorEnv": set(),
    "PolicyModule": set(),
    "BatchEnvRunner": {"rollout"},
    "BatchLearner": {"learn"},
    "AlgorithmTrainer": {"curves"},
}


def load_public_objects():
    """Return, for each section, the griffe objects under the paths that users import."""
    root = Path(recsweep.__file__).parents[1]
    package = griffe.load("recsweep", search_paths=[root], docstring_parser="google")
    *_, last = SECTIONS
    listed = {path.rpartition(".")[2] for paths in SECTIONS.values() for path in paths}
    sections = SECTIONS | {last: SECTIONS[last] + sorted(set(recsweep.__all__) - listed)}
    return {
        title: {f"recsweep.{_shorten_path(path)}": package[path] for path in paths}
        for title, paths in sections.items()
    }


def _shorten_path(path):
    name = path.rpartition(".")[2]
    return name if name in recsweep.__all__ else path


def get_members(obj):
    """Return a class's public fields, properties and methods, but not what `__init__` assigns."""
    if not obj.is_class:
        return []
    names = DOCUMENTED_MEMBERS.get(obj.name, obj.members)
    init = obj.members.get("__init__")
    in_init = range(init.lineno, init.endlineno + 1) if init and init.lineno else ()
    return [
        member
        for name, member in obj.members.items()
        if name in names and name[0] != "_" and name != "model_config"
        if member.docstring or member.lineno not in in_init
    ]


def get_parameters(obj):
    """Return the parameters of a function, or of a class's own `__init__`."""
    function = obj.members.get("__init__") if obj.is_class else obj
    # A dataclass's `__init__` has no line, and its parameters are documented as fields.
    if not (function and function.is_function and function.lineno):
        return []
    return [param for param in function.parameters if param.name not in ("self", "cls")]


def get_entries(obj, kind):
    """Return the docstring's entries of one kind: "parameters", "returns", "raises" and so on."""
    if not obj.docstring:
        return []
    parsed = obj.docstring.parse(
        "google", returns_multiple_items=False, returns_named_value=False, warnings=False
    )
    values = [section.value for section in parsed if section.kind.value == kind]
    return values if kind == "text" else [entry for value in values for entry in value]


def _join_lines(text):
    return " ".join(text.split())


def _format_bullets(title, entries):
    lines = [f"- `{name}`: {textwrap.indent(text, '  ').lstrip()}" for name, text in entries]
    return [*title, "\n".join(lines)] if lines else []


def _format_signature(path, obj):
    names, keywords_only = [], False
    for param in get_parameters(obj):
        kind = param.kind.value
        if kind == "keyword-only" and not keywords_only:
            names.append("*")
        keywords_only |= kind in ("keyword-only", "variadic positional")
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(kind, "")
        default = "" if stars or param.default is None else f"={param.default}"
        names.append(f"{stars}{param.name}{default}")
    return f"`{path}({', '.join(names)})`" if names or obj.is_function else f"`{path}`"


def _describe_object(obj):
    """Return the Markdown blocks for one function or class, without its methods."""
    text = "\n\n".join(get_entries(obj, "text"))
    fields = [(entry.name, entry.description) for entry in get_entries(obj, "attributes")]
    attributes = [entry for entry in get_members(obj) if entry.is_attribute and entry.docstring]
    fields += [(entry.name, entry.docstring.value) for entry in attributes]
    errors = get_entries(obj, "raises")
    return [
        re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text),
        *_format_bullets(
            [], [(entry.name, entry.description) for entry in get_entries(obj, "parameters")]
        ),
        *(f"*Returns:* {_join_lines(entry.description)}" for entry in get_entries(obj, "returns")),
        *(f"*Raises* `{entry.annotation}`: {_join_lines(entry.description)}" for entry in errors),
        *_format_bullets(["*Attributes:*"], fields),
    ]


def render_page(sections):
    """Return the text of the reference."""
    contents = [
        f"- {title}: " + ", ".join(f"[`{obj.name}`](#{obj.name.lower()})" for obj in objs.values())
        for title, objs in sections.items()
    ]
    blocks = [INTRODUCTION.strip(), "\n".join(contents)]
    for title, objects in sections.items():
        blocks.append(f"## {title}")
        for path, obj in objects.items():
            blocks += [f"### `{obj.name}`", _format_signature(path, obj), *_describe_object(obj)]
            for method in (member for member in get_members(obj) if member.is_function):
                heading = _format_signature(f"{obj.name}.{method.name}", method)
                blocks += [f"#### {heading}", *_describe_object(method)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(load_public_objects()))
