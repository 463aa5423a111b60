"""The interface of a task: how data is split, and how a model is validated and scored on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from recsweep.core.context import FitContext
from recsweep.core.errors import InputError, NoValidationError
from recsweep.core.histories import Array, Histories
from recsweep.core.items import ItemFeatures
from recsweep.core.recommender import Recommender
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Part, Protocol
from recsweep.training.fit import Validation


@dataclass(frozen=True, eq=False, kw_only=True)
class Fold:
    """One evaluation's data. A task's subclass adds what it scores on."""

    train: Histories
    """The training data."""
    users: Array
    """The row in the whole log of each scored user."""
    part: Part = "test"
    notes: tuple[str, ...] = ()
    """Effects of the split that affect how the scores are interpreted."""
    features: ItemFeatures | None = None
    """With a catalogue, the features of the training items and then of any new ones."""

    @property
    def negative_counts(self) -> list[int]:
        """The minimum and maximum count of sampled negatives per user; empty in full ranking."""
        return []


@dataclass(frozen=True)
class Scores:
    per_user: dict[str, Array]
    """The metrics that each user has, in the order of the fold's users."""
    aggregates: dict[str, float] = field(default_factory=dict)
    """The metrics of all users together, and those of groups of users."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """JSON that reports show beside the metrics."""
    leaked: dict[str, float] = field(default_factory=dict)
    """In an audit, the metrics with the label leak."""

    @property
    def means(self) -> dict[str, float]:
        return {name: float(x.mean()) for name, x in self.per_user.items()} | self.aggregates


class Task[P: Protocol, F: Fold](ABC):
    """A subclass sets `Config`, and implements `make_fold` and `score`."""

    Config: ClassVar[type[Protocol]]

    def __init__(self, protocol: P) -> None:
        self.protocol = protocol

    @abstractmethod
    def make_fold(self, data: Interactions, part: Part, seed: int) -> F:
        """Split `data` to score one `part`. Only a protocol that `varies_with_seed` uses `seed`."""

    @abstractmethod
    def score(self, model: Recommender[Any], fold: F, seed: int, lists: Any = None) -> Scores:
        """Score a fitted `model` on `fold`, and fill the `lists` of `make_lists`, if given."""

    def make_context(self, fold: F, context: FitContext) -> FitContext:
        """Return `context` with the split's name and the item features of `fold`."""
        return replace(context, split=self.protocol.split, items=fold.features)

    def make_validation(self, fold: F, metric: str, seed: int) -> Validation:
        """Return the training data and the `metric` objective for early stopping on `fold`."""
        raise NoValidationError(f"The {self.protocol.split} split does not stop training early.")

    def get_final_min_rating(self, data: Interactions, given: float | None) -> float | None:
        """Return the lowest rating of `data` from which a saved model learns, unless `given`."""
        return given

    def prepare_final_fit(
        self, model: Recommender[Any], data: Interactions, train: Histories, context: FitContext
    ) -> tuple[FitContext, Callable[[], Validation]]:
        """Return the `context` and the validation of a `model` to be saved.

        `train` is the part of `data` that it learns from. By default no user is held out.
        """

        def refuse_validation() -> Validation:
            raise NoValidationError("No users are held out from a saved policy's episodes.")

        return replace(context, split=self.protocol.split), refuse_validation

    def make_lists(self, fold: F, length: int) -> Any:
        """Return a collector of top-`length` lists for `fold`, with a method `to_frame(data)`."""
        raise InputError("Lists can be exported only where the whole catalogue is ranked.")

    def describe_data(self, data: Interactions) -> list[str]:
        """Return notes on what the task does with `data` that its user may not expect."""
        if data.parts is None or self.protocol.split == "fixed":
            return []
        return [
            f"The data comes split, but its parts were joined for the {self.protocol.split} split. "
            "The fixed split keeps them."
        ]
