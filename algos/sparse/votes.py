"""Reasons from models whose score is a sum over the history's items."""

import numpy as np

from recsweep.core.histories import Array
from recsweep.core.recommender import Reason


def explain_votes(history: Array, votes: Array) -> list[Reason]:
    """`votes` has a row for each item of `history` and a column for each recommendation."""
    reasons = []
    for column in votes.T:
        order = np.argsort(-column, kind="stable")
        reasons.append(Reason(history[order[column[order] > 0]].tolist()))
    return reasons
