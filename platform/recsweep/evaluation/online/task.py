"""Validating and scoring a model on whole episodes. Only running them imports torch."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from recsweep.core.context import FitContext
from recsweep.core.histories import Histories
from recsweep.core.policy import Policy, ensure_policy
from recsweep.core.recommender import Recommender
from recsweep.data.interactions import Interactions
from recsweep.evaluation.online.protocol import HIT_RATING, OnlineProtocol
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.task import Scores, Task
from recsweep.training.fit import Validation
from recsweep.training.loop import Objective

if TYPE_CHECKING:
    from recsweep.evaluation.online.fold import OnlineFold


class OnlineTask(Task[OnlineProtocol, "OnlineFold"]):
    Config = OnlineProtocol

    def make_fold(self, data: Interactions, part: Part, seed: int) -> "OnlineFold":
        from recsweep.evaluation.online.fold import make_online_fold

        return make_online_fold(data, self.protocol, part, seed)

    def make_context(self, fold: "OnlineFold", context: FitContext) -> FitContext:
        return replace(super().make_context(fold, context), environment=fold.environment)

    def make_validation(self, fold: "OnlineFold", metric: str, seed: int) -> Validation:
        def score(model: Recommender[Any]) -> float:
            return self.score(model, replace(fold, held_out=fold.validation), seed).means[metric]

        return Validation(fold.train, Objective(metric, score), fold.features)

    def score(
        self, model: Recommender[Any], fold: "OnlineFold", seed: int, lists: Any = None
    ) -> Scores:
        from recsweep.evaluation.online.episodes import run_episodes

        results = run_episodes(policy := ensure_policy(model, fold.train), fold.held_out, seed)
        per_user = {name: results.compute_metric(name) for name in self.protocol.metrics}
        diagnostics = {"by_turn": results.average_by_turn(), "told": policy.told}
        return Scores(per_user, diagnostics=diagnostics)

    def get_final_min_rating(self, data: Interactions, given: float | None) -> float | None:
        is_rated_replay = data.rewards is None and data.histories.ratings is not None
        return HIT_RATING if is_rated_replay and given is None else given

    def prepare_final_fit(
        self, model: Recommender[Any], data: Interactions, train: Histories, context: FitContext
    ) -> tuple[FitContext, Callable[[], Validation]]:
        from recsweep.evaluation.online.fold import make_full_environment

        if isinstance(model, Policy):
            context = replace(context, environment=make_full_environment(data, self.protocol)[1])
        return super().prepare_final_fit(model, data, train, context)
