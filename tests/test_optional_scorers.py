"""The optional scorers of `Recommender` are never inherited past an overridden `score`."""

import pytest

from recsweep import Recommender

NAMES = ["score_supported", "score_sparse", "score_among", "find_related"]


def return_nothing(self, *arguments):
    return None


@pytest.mark.parametrize("name", NAMES)
def test_an_optional_scorer_is_inherited_only_with_its_score(name):
    parent = type("Parent", (Recommender,), {"score": return_nothing, name: return_nothing})
    mixin = type("Mixin", (), {"score": return_nothing})
    cases = [
        ((parent,), {}, return_nothing),
        ((parent,), {"score": return_nothing}, getattr(Recommender, name)),
        ((parent,), {"score": return_nothing, name: return_nothing}, return_nothing),
        ((mixin, parent), {}, getattr(Recommender, name)),
        ((parent, mixin), {}, return_nothing),
    ]
    for bases, members, expected in cases:
        child = type("Child", bases, members)
        assert getattr(child, name) is expected
        assert getattr(type("Grandchild", (child,), {}), name) is expected
