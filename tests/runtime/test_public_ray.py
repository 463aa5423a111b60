"""The source patches no library, and uses Ray's internals only where this file allows."""

import ast
import importlib
import inspect
import re
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import pytest
import ray
from sources import MODULES, list_imports, parse_nodes

PRIVATE_MODULE = "recsweep.runtime.private"
ALLOWED = {
    "ray._raylet.AuthenticationTokenLoader": "A process can't otherwise change its token.",
    "_config": "Nor can it switch tokens on, if RAY_AUTH_MODE had them off.",
    "ray._private.node.Node": "`ray start` can't join a cluster without the address probe.",
    "ray.autoscaler._private.providers._get_node_provider": "The SDK misses a head in set-up.",
}
# Not private by their spelling, but not in Ray's manual. Each with the file of Ray's that has it.
UNDOCUMENTED = {
    "RAY_START_HOOK": "_private/ray_constants.py",
    "RAY_JOB_CONFIG_JSON_ENV_VAR": "_private/runtime_env/constants.py",
    "ray_current_cluster": "_common/utils.py",
    "ray-config-": "autoscaler/_private/commands.py",
    ".state": "autoscaler/_private/local/config.py",
    " nodes of type ": "autoscaler/v2/instance_manager/node_provider.py",
}
# RLlib's manual tells users to override these, whatever they look like.
PUBLIC = {"_forward", "_forward_exploration", "_forward_inference", "_forward_train"}
PUBLIC |= {"_asdict", "_fields", "_replace"}  # of named tuples
PRIVATE_PATH = re.compile(r"ray(\.\w+)*\.(_[a-zA-Z]|execution\.)")
# Python's own way to set these is by assignment.
ASSIGNABLE = ("os.environ[", "sys.path", "sys.argv[")
BAD = """
import os.path
import ray
import ray.tune as tuning
from unittest import mock
from ray._private import services
from ray.tune import Trainable
from ray.tune.execution.class_cache import DEFAULT_ENV_VARS

class Mine(Trainable):
    def _setup_logdir(self):
        return self._iteration + self._own()

    def _own(self):
        ray.init(_temp_dir="")
        ray._config.initialize("")
        getattr(ray.get_runtime_context(), "_hidden")
        tuning.Tuner.fit = os.path.join = None
        DEFAULT_ENV_VARS["NAME"] = ""
        setattr(Trainable, "step", "ray.air._internal.util")
"""


def is_private(name):
    return re.match(r"_[a-zA-Z]", name or "") is not None and name not in PUBLIC


def find_patches(module):
    """Mock libraries, and assignments into whatever the module has imported from a library."""
    found = {name for name in list_imports(module) if "mock" in name.split(".")}
    foreign = {
        (alias.asname or alias.name).split(".")[0]
        for node in parse_nodes(module)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
        if not getattr(node, "module", alias.name).startswith("recsweep")
    }
    for node in parse_nodes(module):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            target = ast.unparse(node)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "delattr"):
            target = ast.unparse(node.args[0])
        else:
            continue
        if re.split(r"\W", target)[0] in foreign and not target.startswith(ASSIGNABLE):
            found.add(target)
    return found


def find_private_uses(module):
    """Private paths of Ray's, and private attributes, keywords and methods that are not ours."""
    from_ray = [name for name in list_imports(module) if name.split(".")[0] == "ray"]
    texts = [
        n.value for n in parse_nodes(module) if isinstance(n, ast.Constant) and type(n.value) is str
    ]
    found = set(filter(PRIVATE_PATH.match, from_ray + texts))
    if not from_ray:
        return found
    own = {node.name for node in parse_nodes(module) if isinstance(node, ast.FunctionDef)}
    others = set()
    for node in parse_nodes(module):
        if isinstance(node, ast.keyword):
            others.add(node.arg)
        elif isinstance(node, ast.Attribute):
            mine = node.attr in own or ast.unparse(node.value) in ("self", "super()")
            (own if mine else others).add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "setattr"):
            others.add(ast.unparse(node.args[1]).strip("'"))
    for each in vars(importlib.import_module(module)).values():
        if isinstance(each, type) and each.__module__ == module:
            bases = [base for base in each.__mro__ if base.__module__.startswith("ray.")]
            others |= own & set().union(*map(find_private_names, bases))
    return found | set(filter(is_private, others))


@cache
def find_private_names(base):
    return set(re.findall(r"(?:def |self\.)(_[a-z]\w*)", Path(inspect.getfile(base)).read_text()))


def scan(find):
    return {module: found for module in MODULES if (found := find(module))}


def test_nothing_is_mocked_or_patched():
    assert scan(find_patches) == {}


def test_only_the_listed_private_names_are_used_and_all_in_one_file():
    assert scan(find_private_uses) == {PRIVATE_MODULE: set(ALLOWED)}
    assert len(ALLOWED) + len(UNDOCUMENTED) <= 10


@pytest.mark.parametrize("word", UNDOCUMENTED)
def test_ray_still_has_an_undocumented_name(word):
    assert word.encode() in MODULES[PRIVATE_MODULE]
    assert word in (Path(ray.__file__).parent / UNDOCUMENTED[word]).read_text()


def test_the_scans_find_each_kind_of_use(monkeypatch):
    monkeypatch.setitem(MODULES, "bad", BAD)
    monkeypatch.setitem(sys.modules, "bad", ModuleType("bad"))
    exec(BAD, vars(sys.modules["bad"]))
    assigned = {"tuning.Tuner.fit", "os.path.join", "DEFAULT_ENV_VARS['NAME']", "Trainable"}
    assert find_patches("bad") == {"unittest.mock", *assigned}
    assert find_private_uses("bad") == {
        *("ray._private.services", "ray.tune.execution.class_cache.DEFAULT_ENV_VARS"),
        *("ray.air._internal.util", "_setup_logdir", "_iteration", "_temp_dir", "_config"),
        "_hidden",
    }
