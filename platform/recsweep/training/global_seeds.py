"""Seeding the global random generators, from which users' models and libraries draw."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from recsweep.core.seeding import derive_seed


def seed_globals(seed: int, purpose: str) -> None:
    """Seed Python's, NumPy's and torch's generators, those of GPUs included."""
    derived = derive_seed(seed, f"global {purpose}")
    random.seed(derived)
    np.random.seed(derived)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(derived)
        if purpose == "fit" or torch.accelerator.is_available():
            torch.manual_seed(derived)  # for GPUs; it takes too long to do each epoch without one


@contextmanager
def preserve_rng_state() -> Iterator[None]:
    """Restore the states of the global random generators when the block exits."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
