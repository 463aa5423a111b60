"""The base of every task's config: the interface that sweeps, statistics and reports use."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.policy import Policy
from recsweep.core.settings import Settings
from recsweep.data.interactions import Interactions

Part = Literal["validation", "test"]


class Protocol(Settings):
    """A task's settings. A subclass adds its own, and implements `get_default_metrics`."""

    tie_rule: ClassVar[str] = ""
    """A sentence for reports on how items with equal scores are treated."""

    split: str
    """The name of a shipped split, or a `Task` as `package.module:name`."""
    min_rating: float | None = None
    """Drop lower ratings. Unset, it is 3 for cold start, 4 for a replay's hits, and else none."""
    refit: bool = False
    """For test scores, train on the validation data too. Otherwise it is only test input."""
    metrics: tuple[str, ...] = ()
    """Unset, the split's usual ones. The first that each user has is the default objective."""

    @field_validator("metrics", mode="before")
    @classmethod
    def _split_metrics(cls, value: Any) -> tuple[str, ...]:
        names = value.split(",") if isinstance(value, str) else value or ()
        if not isinstance(names, list | tuple):
            raise ValueError("give a list of names, such as [ndcg@10, mrr]")
        return tuple(map(str, names))

    @model_validator(mode="after")
    def _resolve_metrics(self) -> Self:
        defaults = self.get_default_metrics()
        try:
            names = [self.parse_metric(name) for name in self.metrics or defaults]
        except ValueError as error:
            raise ValueError(f"metrics: {error}") from None
        objective = [] if any(map(self.is_per_user, names)) else defaults[:1]
        object.__setattr__(self, "metrics", tuple(dict.fromkeys([*objective, *names])))
        return self

    @abstractmethod
    def get_default_metrics(self) -> Sequence[str]:
        """Return the names of the default metrics, the default objective first."""

    def parse_metric(self, name: str) -> str:
        """Return a metric's canonical `name`, or raise `ValueError` if the task lacks it."""
        if name not in (defaults := self.get_default_metrics()):
            raise ValueError(
                f"{name} is not a metric of the {self.split} split, whose usual ones are "
                f"{', '.join(defaults)}"
            )
        return name

    def is_per_user(self, metric: str) -> bool:
        """Return whether each user has a value of `metric`, so that it can be an objective."""
        return True

    @property
    def user_metrics(self) -> list[str]:
        """The metrics that have a value for each user, the default objective first."""
        return list(filter(self.is_per_user, self.metrics))

    @property
    def lowest_rating(self) -> float | None:
        return self.min_rating

    @property
    def threshold(self) -> int:
        """The `min_readers` under which lists are scored."""
        return 1

    @property
    def varies_with_seed(self) -> bool:
        """Whether each seed has its own fold, or its own draws in scoring."""
        return False

    @property
    def needs_ids(self) -> bool:
        """Whether the task reads the ids of users and items. Otherwise no worker gets them."""
        return False

    @property
    def targets_last_item(self) -> bool:
        """Whether each user's one target is their newest item."""
        return False

    def get_extra_inputs(self, data: Interactions) -> list[Array]:
        """Return the arrays of `data` on which scores depend, and which its hash does not cover."""
        return [data.user_ids, data.item_ids] if self.needs_ids else []

    def infer_defaults(self, logs: Sequence[Interactions]) -> dict[str, Any]:
        """Return the keys whose defaults depend on the `logs`, to be parsed with the given ones."""
        return {}

    def check_model(self, name: str, model: type) -> None:
        """Raise `InputError` for a `model` class, called `name`, that can't be scored."""
        if issubclass(model, Policy):
            raise InputError(f"{name} is an interactive policy, so it needs the interactive split.")

    def can_reuse(self, other: "Protocol") -> bool:
        """Return whether runs under the `other` protocol hold all that this one measures."""
        return self == other

    def is_same_task(self, other: "Protocol") -> bool:
        """Return whether test scores under this and the `other` protocol can be compared."""
        ignored = {"metrics", "validation_users", "label_leak", "min_rating"}
        left, right = (p.model_dump(exclude=ignored) for p in (self, other))
        return left == right and self.lowest_rating == other.lowest_rating

    def describe(self, negatives: Collection[int] = (), catalogue: bool = False) -> str:
        """Return the label of every figure. `negatives` are the numbers sampled for a user."""
        refit = "with refit" if self.refit else "no refit"
        phrases = [self.split, *self.describe_settings(negatives), refit]
        return ", ".join(phrases + ["with a catalogue"] * catalogue)

    def describe_settings(self, negatives: Collection[int]) -> list[str]:
        """Return the label's phrases on the task's settings. `negatives` is as in `describe`."""
        return [] if self.min_rating is None else [f"ratings of {self.min_rating:g} and up"]

    def describe_validation_data(self) -> str:
        """Return a phrase for the data on which settings are chosen."""
        return "validation data"
