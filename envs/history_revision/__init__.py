"""History revision: an agent deletes items from a history before a base model scores it."""

from recsweep.envs.history_revision.environment import (
    Encoder,
    Episodes,
    HistoryRevision,
    Revision,
    Reward,
    likelihood,
    ranking,
)

__all__ = ["Encoder", "Episodes", "HistoryRevision", "Revision", "Reward", "likelihood", "ranking"]
