"""The random tenth of a history that is a cold user's input, in evaluation and in training."""

import numpy as np

from recsweep.core.histories import Array, Histories

INPUT_SHARE = 0.1


def count_inputs(lengths: Array) -> Array:
    """Return how many items of histories with these `lengths` are inputs: at least one."""
    return np.asarray(np.maximum(1, np.round(INPUT_SHARE * lengths)))


def draw_entry_order(histories: Histories, rng: np.random.Generator) -> Array:
    """Return a permutation of the entries that shuffles each row."""
    return np.argsort(histories.rows + rng.random(len(histories.items)))


def draw_input_mask(histories: Histories, rng: np.random.Generator) -> Array:
    """Return a mask of the entries that are inputs. The others are targets."""
    is_input = np.empty(len(histories.items), bool)
    limits = histories.spread(count_inputs(histories.lengths))
    is_input[draw_entry_order(histories, rng)] = histories.ages < limits
    return is_input
