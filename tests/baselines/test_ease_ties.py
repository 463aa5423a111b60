from scipy.stats import spearmanr

from recsweep import FitContext, Histories
from recsweep.algos.registry import build_model


def test_rounding_does_not_order_interchangeable_items_by_id():
    alike = list(range(2, 202))
    rows = [[0, *alike]] * 3 + [[0, 1]] * 200
    model = build_model("ease", {"regularization": 5})
    model.fit(Histories.from_lists(rows, 202).numbered(), FitContext())
    scores = model.score(Histories.from_lists([[0]], 202))[0, alike]
    assert len(set(scores)) == 1 or abs(spearmanr(scores, alike).statistic) < 0.25
