"""How a sweep monitors a fit: live metrics, checkpoints and pruning."""

from typing import NamedTuple


class EpochReport(NamedTuple):
    epoch: int
    """Counted from 1 for each trainer. A model's base model may have a trainer too."""
    metrics: dict[str, float]
    """What the trainer returned, and the validation score if there is one."""
    validation: float | None
    """The objective on validation data, where this epoch was scored."""
    checkpoint: bytes | None
    """All that the fit needs to resume from this epoch. Only some epochs have one."""


class Monitor:
    """A no-op monitor. A sweep's subclass passes reports and checkpoints on to Tune."""

    prunes = False
    """Whether to score every epoch on validation data, so that `report` can end the training."""
    keeps_checkpoints = False
    stage = ""
    """Names the shared stage that is being built, if any. Its checkpoints serve every trial."""

    def load_checkpoint(self) -> bytes | None:
        """Return the newest checkpoint of an earlier attempt at the same fit."""
        return None

    def report(self, report: EpochReport) -> bool:
        """Receive an epoch's `report`, and return whether training should continue."""
        return True
