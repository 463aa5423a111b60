"""How often a 95% interval misses a true difference of 0, beside two usual methods."""

import sys
from functools import partial

import numpy as np
from measure import HERE, make_parser, print_table

from recsweep.statistics.crossed_t import estimate_mean

sys.path.append(str(HERE.parent / "tests" / "support"))
from simulated_scores import CASES, run_seed_t_test, simulate_collapse

RESAMPLES = 400
SKEWED = {
    "3 seeds in 10 collapse": partial(simulate_collapse, chance=0.3),
    "1 seed in 10 collapses": partial(simulate_collapse, chance=0.1),
}


def run_bootstrap_test(seeds, rng):
    """Return whether a percentile bootstrap over users and seeds excludes 0."""
    size = max(seed.users.max() for seed in seeds) + 1
    scores, tested = np.zeros((2, size, len(seeds)))
    for column, (values, users) in enumerate(seeds):
        scores[users, column], tested[users, column] = values, 1
    draws = rng.integers(size, size=(RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
    weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)
    means = (weights @ scores) / (weights @ tested)
    means = np.take_along_axis(means, rng.integers(len(seeds), size=means.shape), 1).mean(1)
    low, high = np.percentile(means, [2.5, 97.5])
    return not low <= 0 <= high


def estimate_rates(simulate, runs):
    rng, resampler = np.random.default_rng(0), np.random.default_rng(1)
    rejections = {"recsweep": [], "Percentile bootstrap": [], "t test over seeds": []}
    for run in range(runs):
        seeds = list(simulate(rng))
        rejections["recsweep"].append(estimate_mean(seeds).p_value < 0.05)
        if run % 5 == 0:
            rejections["Percentile bootstrap"].append(run_bootstrap_test(seeds, resampler))
            if len(seeds) > 1:
                rejections["t test over seeds"].append(run_seed_t_test(seeds))
    return {method: f"{np.mean(errors):.1%}" for method, errors in rejections.items() if errors}


if __name__ == "__main__":
    arguments = make_parser(__doc__)
    arguments.add_argument("--runs", type=int, default=10_000, help="the others get a fifth")
    runs = arguments.parse_args().runs
    rows = [{"Case": name} | estimate_rates(case, runs) for name, case in (CASES | SKEWED).items()]
    print_table(rows, f"Error rates at a stated 5%, {runs:,} simulations")
