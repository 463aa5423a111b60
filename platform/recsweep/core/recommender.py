"""The interface that every model has."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from recsweep.core.context import FitContext, State
from recsweep.core.histories import Array, Histories
from recsweep.core.settings import Settings
from recsweep.core.trainer import Trainer, TrainerSettings


@dataclass(frozen=True)
class Reason:
    """Why an item is recommended. Every list holds item numbers."""

    because: list[int] = field(default_factory=list)
    """The history's items that count most, strongest first."""
    set_aside: list[int] = field(default_factory=list)
    """The history's items that the model ignored."""
    group: list[int] = field(default_factory=list)
    """The group of items that it came from, such as a bicluster's."""
    readers: int = 0
    """How many readers share that group."""
    same: dict[str, int] = field(default_factory=dict)
    """Columns of the catalogue, strongest first, each with the history's item that matches."""


class SparseScores(NamedTuple):
    """The positive scores of each row, in any order. Every other score is 0."""

    indptr: Array
    """The offset of each row in `items`, and the end of the last."""
    items: Array
    """The item numbers of all rows, concatenated."""
    scores: Array
    """The score of each entry of `items`."""


class Recommender[C: Settings](ABC):
    """The base class of every model.

    A subclass implements `score`, `state`, `load_state`, and either `fit` or `trainer`. The other
    methods are optional. A subclass that overrides `score` does not inherit `score_supported`,
    `score_sparse`, `score_among` or `find_related`, which would disagree with its scores.

    Args:
        config: The model's settings, an instance of `Config`. It is kept as `self.config`.
    """

    Config: ClassVar[type[Settings]] = Settings
    """The class of the model's settings, whose fields a sweep can fix or search."""
    seeded: ClassVar[bool] = True
    """Whether the seed changes the fitted model."""
    baseline: ClassVar[bool] = False
    """Whether reports compare other models against this one."""
    ranks_new_items: ClassVar[bool] = False
    """Whether histories and scores cover all of `context.items`, and not only the trained items."""
    uses_torch: bool = False
    """Whether `fit` runs torch, on `context.device`."""
    scores_per_batch: int = 2**26
    """How many scores `score` is asked for at a time; cheap models do best within the cache."""

    def __init__(self, config: C) -> None:
        self.config = config

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Reset the optional scorers that were written for a `score` that `cls` has replaced."""
        super().__init_subclass__(**kwargs)
        for name in ("score_supported", "score_sparse", "score_among", "find_related"):
            nearest = next(base for base in cls.__mro__ if {name, "score"} & vars(base).keys())
            default = getattr(Recommender, name)
            if name not in vars(nearest) and getattr(cls, name) is not default:
                setattr(cls, name, default)

    def fit(self, train: Histories, context: FitContext) -> None:
        """Learn from the training data. By default, this runs the model's `trainer`.

        Args:
            train: The training histories. Every item and every user occurs at least once.
            context: The seed, the device, the catalogue and the stage cache.
        """
        context.train(self, self.trainer(train, context))

    def trainer(self, train: Histories, context: FitContext) -> Trainer:
        """Return the `Trainer` of a model that trains in epochs.

        Args:
            train: The training histories, as for `fit`.
            context: As for `fit`.

        Raises:
            NotImplementedError: The model implements neither `fit` nor this method.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement fit or trainer.")

    @property
    def patience(self) -> int | None:
        """After how many epochs without a better validation score the training stops."""
        return self.config.patience if isinstance(self.config, TrainerSettings) else None

    @abstractmethod
    def score(self, histories: Histories) -> Array:
        """Score every item for each history. recsweep removes the items that a user has had.

        Args:
            histories: The input histories. A row may be empty, or an unseen user's.

        Returns:
            Float32 scores, rows by items. Higher is better, and an item at -inf is never listed.
            A row's scores must not depend on the other rows, and NaN is an error.
        """

    @abstractmethod
    def state(self) -> State:
        """Return all that `fit` learned, as a dict of numeric NumPy arrays."""

    @abstractmethod
    def load_state(self, state: State) -> None:
        """Restore a fitted model.

        Args:
            state: What `state` returned, for a model with the same settings.
        """

    def score_candidates(self, histories: Histories, candidates: Array) -> Array:
        """Score a few items for each history. Override it where that is cheaper than `score`.

        Args:
            histories: The input histories.
            candidates: Item numbers, rows by candidates.

        Returns:
            The candidates' scores, in the same shape.
        """
        step = max(1, 2**24 // histories.n_items)
        parts = [slice(start, start + step) for start in range(0, len(histories), step)]
        return np.concatenate(
            [np.take_along_axis(self.score(histories.take(p)), candidates[p], 1) for p in parts]
        )

    def score_supported(self, batch: Any) -> Array:
        """Score under `min_readers`. By default, each candidate gets a shortened history.

        Args:
            batch: A `min_readers.Batch`: the histories, and the pairs of items that are supported.

        Returns:
            What `score` does, with -inf for every item that is not scored.
        """
        return np.asarray(batch.score_shortened(self))

    def score_sparse(self, histories: Histories) -> SparseScores | None:
        """Return the positive scores if all others are 0 and that is faster, or else `None`.

        Args:
            histories: The input histories.
        """
        return None

    def score_among(self, histories: Histories, allowed: Array) -> Array:
        """Return what `score` does. A model that reranks a few candidates retrieves allowed ones.

        Args:
            histories: The input histories.
            allowed: A mask of the items that may be listed, for all rows or for each row.
        """
        return self.score(histories)

    def find_related(self, histories: Histories, support: Any) -> Array | None:
        """Return a mask of the scores that are more than a prior, or `None` if all are.

        Args:
            histories: The input histories.
            support: The `Support` of the pairs of items that count, or `None` if all do.
        """
        return None

    @property
    def needs_ray(self) -> bool:
        """Whether `fit` must find Ray running."""
        return False

    def check(self, train: Histories) -> None:
        """Check quickly, before Ray starts or `fit` is called, that the settings fit the data.

        Args:
            train: The training histories.

        Raises:
            InputError: The settings can't work on this data.
        """

    def memory(self, train: Histories) -> int:
        """Return roughly how many bytes `fit` needs. A sweep runs fewer large trials at once.

        Args:
            train: The training histories, whose own size does not count.
        """
        return 0

    def gpu_speedup(self, train: Histories) -> float:
        """Return roughly how many times as fast `fit` would be on a GPU as on one core.

        It is asked only where `uses_torch` is set. By default such a model always gets a GPU.
        Launching one operation on a GPU takes about 10 microseconds, so a fair estimate is the mean
        time of a step's torch operations on a core, divided by that.

        Args:
            train: The training histories.
        """
        return math.inf

    def notes(self) -> list[str]:
        """Return sentences that must be shown with the fitted model's scores."""
        return []

    def diagnostics(self) -> dict[str, Any]:
        """Return JSON about the fitted model for reports, with nothing about any one user."""
        return {}

    def explain(self, history: Histories, items: Array) -> list[Reason] | None:
        """Say why some items are recommended.

        Args:
            history: One row, the user's history.
            items: The numbers of the recommended items.

        Returns:
            A `Reason` for each item, or `None` to have recsweep derive them from `score`.
        """
        return None

    @property
    def learns(self) -> bool:
        """Whether feedback or an erasure can change the model itself."""
        cls = type(self)
        return cls.learn is not Recommender.learn or cls.forget is not Recommender.forget

    def learn(self, user: int, history: Histories, liked: Array) -> None:
        """Update the model with a user's feedback. Models that only read the history need not.

        Args:
            user: The user's number. A new user has the next free one.
            history: One row, the user's history, which now ends with `liked`.
            liked: The numbers of the items that they liked.
        """

    def forget(self, user: int) -> None:
        """Drop all that the model stores about one user.

        Args:
            user: The user's number. The others keep theirs.
        """
