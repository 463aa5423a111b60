"""Validating and scoring a model by the ranks of held-out items."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from recsweep.core.context import FitContext
from recsweep.core.errors import InputError, NoValidationError
from recsweep.core.histories import NO_ITEM, Histories
from recsweep.core.recommender import Recommender
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.ranking.custom_metrics import mark_targets
from recsweep.evaluation.ranking.fold import RankingFold, make_validation_fold, split_data
from recsweep.evaluation.ranking.groups import average_by_history
from recsweep.evaluation.ranking.lists import ListCollector
from recsweep.evaluation.ranking.measure import measure_model
from recsweep.evaluation.ranking.metric_names import MAX_LIST_LENGTH
from recsweep.evaluation.ranking.metrics import compute_metric
from recsweep.evaluation.ranking.notes import describe_target_changes
from recsweep.evaluation.ranking.protocol import DEFAULT_SPLIT, RankingProtocol
from recsweep.evaluation.task import Scores, Task
from recsweep.training.fit import Validation
from recsweep.training.loop import Objective

if TYPE_CHECKING:
    import pandas as pd


class RankingTask(Task[RankingProtocol, RankingFold]):
    Config = RankingProtocol

    def make_fold(self, data: Interactions, part: Part, seed: int) -> RankingFold:
        try:
            return split_data(data, self.protocol, part, seed * self.protocol.varies_with_seed)
        except InputError as error:
            raise InputError(f"{data.name}: {error}") from None

    def make_context(self, fold: RankingFold, context: FitContext) -> FitContext:
        split, min_readers = self._infer_split(fold), self.protocol.min_readers
        return replace(context, split=split, items=fold.features, min_readers=min_readers)

    def make_validation(self, fold: RankingFold, metric: str, seed: int) -> Validation:
        held_out = fold.validation() if fold.validation else fold
        if not self.protocol.refit:
            held_out = replace(held_out, train=fold.train)  # The two are equal: train only once.
        return build_validation(held_out, metric, self.protocol.min_readers)

    def score(
        self, model: Recommender[Any], fold: RankingFold, seed: int, lists: Any = None
    ) -> Scores:
        protocol = self.protocol
        scores = measure_model(
            model, fold, protocol.metrics, lists, protocol.min_readers, by_target=True
        )
        if protocol.split == "time":
            scores.aggregates.update(average_by_history(scores.per_user, fold.inputs.lengths))
        if protocol.label_leak:
            from recsweep.evaluation.ranking.leak import rank_with_leak

            if ranks := rank_with_leak(model, fold):
                for name in protocol.metrics:
                    scores.leaked[name] = float(compute_metric(name, ranks, fold.targets).mean())
        return scores

    def prepare_final_fit(
        self, model: Recommender[Any], data: Interactions, train: Histories, context: FitContext
    ) -> tuple[FitContext, Callable[[], Validation]]:
        # A fixed split belongs to its files, and implies no kind of target.
        split = DEFAULT_SPLIT if self.protocol.split == "fixed" else self.protocol.split

        def make_validation() -> Validation:
            protocol = RankingProtocol(split=split)
            fold = make_validation_fold(train, protocol, context.seed, context.items)
            return build_validation(fold, protocol.user_metrics[0], context.min_readers)

        return replace(context, split=split), make_validation

    def make_lists(self, fold: RankingFold, length: int) -> Any:
        if not 1 <= length <= MAX_LIST_LENGTH:
            raise InputError(f"A list has 1 to {MAX_LIST_LENGTH:,} items, not {length}.")
        is_sampled = self.protocol.ranking == "sampled"
        return super().make_lists(fold, length) if is_sampled else ExportedLists(fold, length)

    def describe_data(self, data: Interactions) -> list[str]:
        return super().describe_data(data) + describe_target_changes(data, self.protocol)

    def _infer_split(self, fold: RankingFold) -> str:
        """A fixed split counts as the one that its validation part resembles, not its test part."""
        if self.protocol.split != "fixed":
            return self.protocol.split
        if self.protocol.ranking == "full":
            with suppress(NoValidationError):
                if (fold.validation() if fold.validation else fold).targets.lengths.max() > 1:
                    return "time"
        return "leave-one-out"


class ExportedLists(ListCollector):
    def __init__(self, fold: RankingFold, length: int) -> None:
        super().__init__(fold.listable_train, length)
        self.fold = fold

    def to_frame(self, data: Interactions) -> "pd.DataFrame":
        """A row for each listed item, with its rank and whether it is one of the user's targets."""
        import pandas as pd

        items, ids = self.items, data.item_ids if data.catalogue is None else data.catalogue.ids
        rows, ranks = np.nonzero(items != NO_ITEM)
        return pd.DataFrame(
            {
                "user": data.user_ids[self.fold.users[rows]],
                "rank": ranks + 1,
                "item": ids[self.fold.items[items[rows, ranks]]],
                "target": mark_targets(items, self.fold)[rows, ranks],
            }
        )


def build_validation(fold: RankingFold, metric: str, min_readers: int = 1) -> Validation:
    """Return the training data and the `metric` objective for early stopping on `fold`."""

    def score(model: Recommender[Any]) -> float:
        return measure_model(model, fold, [metric], min_readers=min_readers).means[metric]

    return Validation(fold.train, Objective(metric, score), fold.features)
