import itertools

from toy_models import ToyConfig

from recsweep.sweep.config.schema import Range
from recsweep.sweep.search.space import Space


def test_a_stepped_range_gives_the_values_that_a_user_would_type():
    space = Space({"noise": Range(low=0, high=0.8, step=0.1)}, ToyConfig)
    proposals = itertools.islice(space.propose_params([], wave=4), 80)
    assert {space.to_settings(params)["noise"] for params in proposals} == {
        n / 10 for n in range(9)
    }
