"""How a log is split and ranked."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from recsweep.core.errors import InputError
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Protocol
from recsweep.evaluation.ranking.metric_names import Metric, check_custom_metrics
from recsweep.words import format_count

DEFAULT_SPLIT = "leave-one-out"
COLD_START_MIN_RATING = 3.0
TEST_SHARE = 0.2
NEGATIVES = 99
_NEXT_ITEM = ("ndcg@10", "hr@10", "ndcg@5", "hr@5")
DEFAULT_METRICS = {
    "leave-one-out": _NEXT_ITEM,
    "cold-start": ("precision@30", "recall@30", "ndcg@30", "coverage@30", "novelty@30"),
    "time": (*_NEXT_ITEM, "precision@10", "recall@10"),
    "fixed": (*_NEXT_ITEM, "precision@10", "recall@10"),
}


class RankingProtocol(Protocol):
    tie_rule: ClassVar[str] = "Tied items get their expected rank."

    split: str = DEFAULT_SPLIT
    """Unset, it is `fixed` for data that comes split."""
    ranking: Literal["full", "sampled"] = "full"
    """Rank the whole catalogue, or the target among 99 sampled items."""
    cutoff: date | None = None
    """The first day of the time split's test period. Unset, that is the last fifth of the log."""
    validation_users: int | None = Field(None, ge=1)
    """Score only a fixed sample of this many users on validation data."""
    refit: bool = True
    k_core: int | None = Field(None, ge=1)
    """Before splitting, drop users and items with fewer interactions, until none is left."""
    min_readers: int = Field(1, ge=1)
    """Score the lists that a saved model serves under this threshold. 1 is the plain model."""
    label_leak: bool = False
    """For the audit: score `hrl` and `chrl` once more, with the label in their state."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.ranking == "sampled" and self.split not in ("leave-one-out", "fixed"):
            raise ValueError(
                f"sampled ranking needs one target for each user, and the {self.split} split has "
                "several. Use full ranking, or the leave-one-out split"
            )
        list_metrics = [name for name in self.metrics if Metric.parse(name).needs_lists]
        if self.ranking == "sampled" and list_metrics:
            raise ValueError(f"{list_metrics[0]} looks at whole lists, so it needs full ranking")
        if self.ranking == "sampled" and self.min_readers > 1:
            raise ValueError("min_readers applies to whole lists, so it needs full ranking")
        if self.cutoff and self.split != "time":
            raise ValueError(f"cutoff belongs to the time split, not to {self.split}")
        if self.label_leak and self.ranking != "sampled":
            raise ValueError("label_leak needs sampled ranking, as the code that has the leak does")
        return self

    def get_default_metrics(self) -> Sequence[str]:
        if self.split not in DEFAULT_METRICS:
            raise ValueError(f"{self.split} must subclass Task, since ranking has fixed splits")
        return DEFAULT_METRICS[self.split]

    def parse_metric(self, name: str) -> str:
        return str(Metric.parse(name))

    def is_per_user(self, metric: str) -> bool:
        return Metric.parse(metric).per_user

    @property
    def lowest_rating(self) -> float | None:
        if self.min_rating is None and self.split == "cold-start":
            return COLD_START_MIN_RATING
        return self.min_rating

    @property
    def threshold(self) -> int:
        return self.min_readers

    @property
    def varies_with_seed(self) -> bool:
        return self.split == "cold-start"

    @property
    def targets_last_item(self) -> bool:
        return self.split == "leave-one-out"

    def infer_defaults(self, logs: Sequence[Interactions]) -> dict[str, Any]:
        if "split" not in self.model_fields_set and any(log.parts is not None for log in logs):
            if not all(log.parts is not None for log in logs):
                raise InputError(
                    "Only some of these data sets come with a fixed split. Set split in the "
                    "protocol, or sweep each data set by itself."
                )
            return {"split": "fixed"}
        return {}

    def check_model(self, name: str, model: type) -> None:
        super().check_model(name, model)
        check_custom_metrics(self.metrics)

    def can_reuse(self, other: Protocol) -> bool:
        # An audit's runs hold the label-free scores too.
        return other in (self, self.model_copy(update={"label_leak": True}))

    def describe_settings(self, negatives: Collection[int]) -> list[str]:
        low, high = min(negatives, default=NEGATIVES), max(negatives, default=NEGATIVES)
        sampled = f"1 + {high} sampled" if low == high else f"1 + {low} to {high} sampled"
        phrases = [f"cut-off {self.cutoff}"] if self.cutoff else []
        phrases += ["full ranking" if self.ranking == "full" else sampled]
        phrases += super().describe_settings(negatives)
        phrases += [f"at least {self.min_readers} readers"] * (self.min_readers > 1)
        return phrases + [f"{self.k_core}-core"] * bool(self.k_core)

    def describe_validation_data(self) -> str:
        if not (count := self.validation_users):
            return super().describe_validation_data()
        return f"validation data, for a fixed sample of at most {format_count(count, 'user')}"
