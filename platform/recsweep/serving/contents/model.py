"""A saved model in memory: the recommender with its users and items."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from recsweep.algos.migrations import migrate
from recsweep.algos.privacy.support import Support
from recsweep.algos.registry import build_model
from recsweep.core.histories import UNSEEN_USER, Histories
from recsweep.core.recommender import Recommender
from recsweep.serving.contents.feedback import add_labels
from recsweep.serving.contents.items import Items
from recsweep.serving.contents.users import UserTable
from recsweep.serving.ranking.threshold import (
    SupportedThreshold,
    Threshold,
    limit_items,
    validate_min_readers,
)
from recsweep.serving.storage.manifest import Feedback, ModelMetadata
from recsweep.serving.storage.parts import Part

_STATE_PREFIX = "model/"


def filter_by_rating(log: Histories, min_rating: float | None) -> Histories:
    """Return the part of `log` that is rated `min_rating` or more, which a model may use."""
    if min_rating is None or log.ratings is None:
        return log
    return log.where(log.ratings >= min_rating)


@dataclass
class LoadedModel:
    """All that a directory holds, with the feedback applied."""

    about: ModelMetadata
    model: Recommender[Any]
    users: UserTable
    items: Items
    _threshold: Threshold | None = field(default=None, init=False)

    @classmethod
    def from_parts(cls, about: ModelMetadata, parts: Mapping[str, Any]) -> Self:
        """Return the model that `about` describes, from the directory's `parts`."""
        state = {
            key.removeprefix(_STATE_PREFIX): parts[key]
            for key in parts
            if key.startswith(_STATE_PREFIX)
        }
        stored = migrate(about.model, about.settings, state)
        model = build_model(stored.name, stored.settings)
        model.load_state(stored.state)
        return cls(about, model, UserTable.from_parts(parts), Items.from_parts(parts))

    @property
    def n_scored(self) -> int:
        """The number of items that the model scores, which come first in `items`."""
        return self.items.count_scored(self.model.ranks_new_items)

    def get_threshold(self, min_readers: int | None = None) -> Threshold:
        """Return the rule for lists under `min_readers`, which defaults to the saved value."""
        count = self.about.min_readers if min_readers is None else validate_min_readers(min_readers)
        if self._threshold and self._threshold.min_readers == count:
            return self._threshold
        if count == 1:
            self._threshold = Threshold(self.items, self.items.readers, self.model.ranks_new_items)
        else:
            # Support counts the readers that the model was fitted on, except erased ones.
            log = filter_by_rating(self.users.get_fitted_loans(), self.about.min_rating)
            support = Support(limit_items(log, self.n_scored), count)
            self._threshold = SupportedThreshold(self.items, support, self.model.ranks_new_items)
        return self._threshold

    def apply_feedback(self, feedback: Feedback) -> list[int]:
        """Apply one `feedback`. Return the liked items that were new to the user's history."""
        (liked, _), (disliked, _) = map(self.items.resolve_ids, (feedback.liked, feedback.disliked))
        added = self.users.append_items(
            feedback.user, liked, feedback.time if self.about.dated else 0
        )
        add_labels(self.users.labels.setdefault(feedback.user, {}), liked, disliked)
        if usable := [item for item in added if item < self.n_scored]:
            self.users.assign_number(feedback.user)
            rows = self.users.get_histories([feedback.user])
            history = limit_items(
                rows.seen.where(rows.mark_hits(self.about.min_rating)), self.n_scored
            )
            self.model.learn(int(history.users[0]), history, np.array(usable, np.int32))
        return added

    def erase(self, user_ids: set[str]) -> None:
        """Remove the `user_ids` from the histories and from the model."""
        rows = sorted(self.users.rows[user] for user in user_ids if user in self.users.rows)
        for number in self.users.take_rows(np.array(rows, int)).users.tolist():
            if number != UNSEEN_USER:
                self.model.forget(number)
        self.users, self._threshold = self.users.drop_users(user_ids), None

    def get_model_parts(self) -> dict[str, Part]:
        """Return the model's arrays, under the names that they are stored by."""
        return {
            _STATE_PREFIX + name: np.asarray(array) for name, array in self.model.state().items()
        }

    def plan_update(self, files: Mapping[str, str]) -> tuple[dict[str, str], dict[str, Part]]:
        """Return the `files` that feedback and erasure leave valid, and the parts to rewrite."""
        if not self.model.learns:
            return dict(files), self.users.to_parts()
        kept = {name: file for name, file in files.items() if not name.startswith(_STATE_PREFIX)}
        return kept, self.users.to_parts() | self.get_model_parts()
