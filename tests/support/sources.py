"""The package's source, parsed, for tests of its structure."""

import ast
from functools import cache

from recsweep.cluster.shipping import read_package_files

MODULES = {
    path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): source
    for path, source in read_package_files().items()
}


@cache
def parse_nodes(module):
    return list(ast.walk(ast.parse(MODULES[module])))


def list_imports(module):
    """Every dotted name that `module` imports, inside functions and for typing too."""
    for node in parse_nodes(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
