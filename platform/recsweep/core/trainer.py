"""The interface of a model that trains in epochs. The platform owns the loop around it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from recsweep.core.settings import Settings


class TrainerSettings(Settings):
    """The settings that the training loop reads. A model's config adds its own to them."""

    epochs: int = Field(20, ge=0)
    """The number of epochs, or with `patience` the largest number."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a better validation score, and keep the best epoch."""


class Trainer(ABC):
    """Trains one model, an epoch at a time. `Recommender.trainer` makes it."""

    epochs: int
    """How many epochs a whole training has."""
    parts: Sequence[Any] = ()
    """What training changes, each with a `state_dict`: torch modules, optimizers and schedulers."""

    @abstractmethod
    def train_epoch(self, epoch: int) -> Mapping[str, float]:
        """Train for one epoch.

        Args:
            epoch: The epoch's number, from 0. The global random generators of Python, NumPy and
                torch have been seeded for it, so a resumed fit makes the same draws.

        Returns:
            A value for each learning curve, such as `{"loss": 0.3}`.
        """

    def state(self) -> Any:
        """Return all that later epochs depend on. Override it where `parts` is not all of that.

        It must be picklable. The loop copies it, so it may refer to the live tensors.

        Raises:
            NotImplementedError: The trainer has no `parts`, and does not override this method.
        """
        if not self.parts:
            raise NotImplementedError(f"{type(self).__name__} must set parts or implement state.")
        return [part.state_dict() for part in self.parts]

    def load_state(self, state: Any) -> None:
        """Restore an earlier training state, possibly in another process.

        Args:
            state: What `state` returned.
        """
        for part, saved in zip(self.parts, state, strict=True):
            part.load_state_dict(saved)

    def update_model(self) -> None:
        """Make the model score with the current weights. It is called before any scoring."""

    def close(self) -> None:
        """Release what training held. It is called last, also after an error."""
