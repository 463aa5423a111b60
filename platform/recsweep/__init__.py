"""Seed-aware sweeps of reinforcement-learning recommenders."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsweep.core.context import FitContext as FitContext
    from recsweep.core.errors import InputError as InputError
    from recsweep.core.histories import Histories as Histories
    from recsweep.core.policy import Policy as Policy
    from recsweep.core.recommender import Recommender as Recommender
    from recsweep.core.settings import Settings as Settings
    from recsweep.core.trainer import Trainer as Trainer
    from recsweep.core.trainer import TrainerSettings as TrainerSettings
    from recsweep.data.load import load_data as load_data
    from recsweep.data.options import ReadOptions as ReadOptions
    from recsweep.environments import make_env as make_env
    from recsweep.evaluation.api import evaluate as evaluate
    from recsweep.evaluation.summary import describe_data as describe_data
    from recsweep.reporting.api import report as report
    from recsweep.reproduction import reproduce as reproduce
    from recsweep.serving.api import SavedModel as SavedModel
    from recsweep.serving.api import load_model as load_model
    from recsweep.serving.fitting.api import fit as fit
    from recsweep.tuning import tune as tune

# Imported on first use, so that `recsweep --help` loads no numeric library.
_MODULE_BY_NAME = {
    "FitContext": "core.context",
    "Histories": "core.histories",
    "InputError": "core.errors",
    "Policy": "core.policy",
    "ReadOptions": "data.options",
    "Recommender": "core.recommender",
    "SavedModel": "serving.api",
    "Settings": "core.settings",
    "Trainer": "core.trainer",
    "TrainerSettings": "core.trainer",
    "describe_data": "evaluation.summary",
    "evaluate": "evaluation.api",
    "fit": "serving.fitting.api",
    "load_data": "data.load",
    "load_model": "serving.api",
    "make_env": "environments",
    "report": "reporting.api",
    "reproduce": "reproduction",
    "tune": "tuning",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'recsweep' has no attribute {name!r}")
    return getattr(importlib.import_module(f"recsweep.{_MODULE_BY_NAME[name]}"), name)
