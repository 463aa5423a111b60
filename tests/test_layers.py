"""Imports run one way, and below the platform only the RLlib host and algorithms import Ray."""

import graphlib
from collections import Counter

from sources import MODULES, list_imports

LAYERS = [
    {"cli"},
    {"reproduction"},
    {"tuning", "serving", "environments"},
    {"cluster", "reporting"},
    {"sweep"},
    {"evaluation"},
    {"training"},
    {"data", "runtime", "spreadsheets", "statistics"},
    {"files", "words"},
    {"algos"},
    {"envs"},
    {"core"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
PARTS = {name: name.split(".")[1] for name in MODULES if name != "recsweep"}


def find_internal_imports(module):
    """The modules of ours that `module` imports, or imports a name from."""
    names = (n if n in MODULES else n.rpartition(".")[0] for n in list_imports(module))
    return {name for name in names if name in MODULES}


def test_every_part_has_a_layer():
    assert set(PARTS.values()) == set(DEPTH)


def test_a_part_imports_only_those_below_it():
    upward = [
        (module, other)
        for module, part in PARTS.items()
        for other in find_internal_imports(module)
        if other == "recsweep" or (PARTS[other] != part and DEPTH[PARTS[other]] <= DEPTH[part])
    ]
    assert upward == []


def test_no_modules_import_each_other():
    graph = {module: find_internal_imports(module) for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_package_has_more_than_sixteen_modules():
    packages = {name.rpartition(".")[0] for name in MODULES}
    sizes = Counter(name.rpartition(".")[0] for name in MODULES if name not in packages)
    assert {package: size for package, size in sizes.items() if size > 16} == {}


def test_the_mathematics_imports_no_ray():
    below = [module for module, part in PARTS.items() if part in ("algos", "envs", "core")]
    users = [m for m in below if any(name.split(".")[0] == "ray" for name in list_imports(m))]
    hosts = {module.split(".")[2] for module in users if not module.endswith(".algorithm")}
    assert hosts == {"rllib"}
