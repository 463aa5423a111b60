"""The names of metrics, such as `ndcg@10`, `mrr` or `my_module:serendipity@20`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from recsweep.core.errors import InputError
from recsweep.core.settings import import_object, suggest_name

RANKING_METRICS = ("hr", "ndcg", "mrr", "map", "precision", "recall")
LIST_METRICS = ("coverage", "novelty", "gini", "popularity", "diversity")
CUTOFF_OPTIONAL = ("ndcg", "mrr", "map")
DEFAULT_LIST_LENGTH = 10
MAX_LIST_LENGTH = 1000


class Metric(NamedTuple):
    kind: str
    k: int | None
    """The cut-off; `None` is the whole ranking."""

    @classmethod
    def parse(cls, name: str) -> "Metric":
        """Raise `ValueError` for a name that is not a metric's."""
        kind, at, cutoff = name.strip().partition("@")
        is_custom, known = ":" in kind, (*RANKING_METRICS, *LIST_METRICS)
        kind = kind if is_custom else kind.lower()
        if not is_custom and kind not in known:
            raise ValueError(
                f"{name!r} is not a metric.{suggest_name(kind, known)} The metrics are "
                f"{', '.join(known)}, or your own function as package.module:name"
            )
        if not at and (is_custom or kind in CUTOFF_OPTIONAL):
            return cls(kind, DEFAULT_LIST_LENGTH if is_custom else None)
        if not re.fullmatch("[1-9][0-9]{0,8}", cutoff):
            raise ValueError(f"{name!r} needs a cut-off of 1 or more, as in {kind}@10")
        if (metric := cls(kind, int(cutoff))).needs_lists and int(cutoff) > MAX_LIST_LENGTH:
            raise ValueError(
                f"{name!r} looks at lists, which have at most {MAX_LIST_LENGTH:,} items"
            )
        return metric

    def __str__(self) -> str:
        return f"{self.kind}@{self.k}" if self.k else self.kind

    @property
    def per_user(self) -> bool:
        """Whether each user has a value, so that it can be an objective and be tested."""
        return self.kind not in LIST_METRICS

    @property
    def needs_lists(self) -> bool:
        return self.kind not in RANKING_METRICS


def check_custom_metrics(names: Iterable[str]) -> None:
    """Reject a function that can't be imported, before any model is trained."""
    for metric in map(Metric.parse, names):
        if ":" in metric.kind and not callable(import_object(metric.kind)):
            raise InputError(f"The metric {metric.kind} is not a function.")
