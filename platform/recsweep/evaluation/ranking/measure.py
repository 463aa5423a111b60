"""All of a protocol's metrics for one model, from one pass over its scores."""

from collections.abc import Sequence
from typing import Any

from recsweep.core.recommender import Recommender
from recsweep.evaluation.ranking.custom_metrics import compute_custom_metric
from recsweep.evaluation.ranking.fold import RankingFold
from recsweep.evaluation.ranking.groups import MIN_NEW_SHARE, average_by_target
from recsweep.evaluation.ranking.lists import ListCollector
from recsweep.evaluation.ranking.metric_names import Metric
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.scoring import rank_targets
from recsweep.evaluation.ranking.served import ThresholdedModel
from recsweep.evaluation.task import Scores


def measure_model(
    model: Recommender[Any],
    fold: RankingFold,
    names: Sequence[str],
    exported: ListCollector | None = None,
    min_readers: int = 1,
    by_target: bool = False,
) -> Scores:
    """Return a model's metrics, as means and for each user.

    Args:
        model: A fitted model.
        fold: The training data, the input histories and the targets.
        names: The metrics.
        exported: Receives each user's top items.
        min_readers: Above 1, the model is scored on the lists that it would serve under this
            threshold.
        by_target: Whether to add the ranking metrics of known and of new targets, where there are
            enough new ones.
    """
    metrics = {name: Metric.parse(name) for name in names}
    lists = {exported.k: exported} if exported else {}
    for metric in metrics.values():
        if metric.k and metric.needs_lists and metric.k not in lists:
            lists[metric.k] = ListCollector(fold.listable_train, metric.k)
    train = fold.get_train_for(model)
    if min_readers > 1:
        max_k = max([*lists, *(metric.k or 0 for metric in metrics.values())])
        public = fold.features.public if fold.features and model.ranks_new_items else None
        model = ThresholdedModel(model, train, min_readers, max_k, public)
    ranks = rank_targets(model, fold, list(lists.values()), train.n_items)
    means, per_user = {}, {}
    for name, metric in metrics.items():
        if not metric.needs_lists:
            per_user[name] = compute_metric(name, ranks, fold.targets)
        elif metric.per_user:
            per_user[name] = compute_custom_metric(metric.kind, lists[metric.k or 0].items, fold)
        else:
            means[name] = lists[metric.k or 0].compute_metric(metric.kind)
    new = fold.targets.items >= fold.train.n_items
    if by_target and new.any() and (fold.features or new.mean() >= MIN_NEW_SHARE):
        ranking = [name for name, metric in metrics.items() if not metric.needs_lists]
        means |= average_by_target(ranking, ranks, fold.targets, new)
    return Scores(per_user, means)
