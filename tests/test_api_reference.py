"""The public API documents itself, and docs/api.md is what its docstrings say."""

import ast
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import griffe
import pytest

DOCS = Path(__file__).parents[1] / "docs"
maker = SimpleNamespace(**runpy.run_path(str(DOCS / "make_api.py")))


@pytest.fixture(scope="module")
def sections():
    return maker.load_public_objects()


def find_gaps(thing):
    """Yield what the docstrings of `thing` and of its members leave out or get wrong."""
    if not thing.docstring:
        yield f"{thing.path} has no docstring"
    elif not thing.is_attribute:
        actual = {each.name for each in maker.get_parameters(thing)}
        described = {each.name.lstrip("*") for each in maker.get_entries(thing, "parameters")}
        yield from (f"{thing.path} does not describe {name}" for name in actual - described)
        yield from (f"{thing.path} has no parameter {name}" for name in described - actual)
        if thing.is_function:
            yield from find_outcome_gaps(thing)
    for member in maker.get_members(thing):
        yield from find_gaps(member)


def find_outcome_gaps(function):
    in_summary = function.docstring.value.startswith(("Return", "Yield"))
    has_result = str(function.returns) not in ("None", "Iterator[None]")
    if has_result and not (in_summary or maker.get_entries(function, "returns")):
        yield f"{function.path} does not describe its result"
    described = {str(each.annotation) for each in maker.get_entries(function, "raises")}
    for error in set(re.findall(r"^ +raise (\w+)\(", function.source, re.MULTILINE)) - described:
        yield f"{function.path} does not describe {error}"


def test_every_public_name_documents_its_parameters_result_and_errors(sections):
    things = [thing for section in sections.values() for thing in section.values()]
    found = [gap for thing in things for gap in find_gaps(thing)]
    assert not found, "\n".join(found)


def test_each_kind_of_gap_is_found():
    code = '''
    class Model:
        """A model."""
        size: int
        def score(self, rows, k) -> int:
            """Score.

            Args:
                rows: The rows.
                top: A parameter that was renamed.
            """
            raise KeyError(k)
    '''
    with griffe.temporary_visited_module(code) as module:
        assert [gap.removeprefix("module.Model.") for gap in find_gaps(module["Model"])] == [
            "size has no docstring",
            "score does not describe k",
            "score has no parameter top",
            "score does not describe its result",
            "score does not describe KeyError",
        ]


def test_all_that_the_manual_imports_is_in_the_reference(sections):
    listed = {path for section in sections.values() for path in section}
    text = "".join(page.read_text() for page in DOCS.glob("*.md"))
    statements = ast.parse("\n".join(re.findall(r"^from recsweep.*", text, re.MULTILINE))).body
    imported = {f"{each.module}.{name.name}" for each in statements for name in each.names}
    assert imported and imported <= listed


def test_the_page_is_current(sections):
    assert maker.PAGE.read_text() == maker.render_page(sections), "Run: python docs/make_api.py"
