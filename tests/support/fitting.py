"""Fitting and scoring as `evaluate` does, for tests that also need the fitted model."""

from recsweep import FitContext
from recsweep.evaluation.run import fit_fold, score_fold
from recsweep.training.fit import prepare_runtime


def fit_and_score(unfitted, fold, protocol, seed=0):
    context = FitContext(seed)
    with prepare_runtime(unfitted, threads=1):
        fitted = fit_fold(unfitted, fold, protocol, context)
        return fitted.model, score_fold(fitted, fold, protocol, context)
