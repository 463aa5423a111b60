"""What a Tune trial does in its worker: one run."""

import copy
import faulthandler
import gc
import importlib
import io
import json
import os
import socket
import sys
import traceback
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np
import ray

from recsweep.algos.registry import REGISTERED_CLASSES, build_model
from recsweep.core.context import Curves, FitContext
from recsweep.core.errors import InputError
from recsweep.evaluation.registry import make_fold
from recsweep.evaluation.run import Run, run_once
from recsweep.evaluation.task import Fold
from recsweep.runtime.garbage import reduce_full_collections
from recsweep.runtime.gpus import INSTALL_HINT, probe_device
from recsweep.sweep.config.code import hash_user_code
from recsweep.sweep.execution.monitor import SweepContext, TrialMonitor, report_to_tune
from recsweep.sweep.jobs import Job, Outcome, to_jsonable

FOLD_CACHE_SIZE = 2
LARGE_FIT_BYTES = 2**27
MAX_ERROR_LENGTH = 500
DEVICE_ERRORS = (RuntimeError, MemoryError, OSError)
"""The types of torch's and CUDA's errors. They may leave the process unusable."""


@dataclass(repr=False)  # Tune formats every result for a debug message
class TrialResult:
    outcome: Outcome | InputError
    """An error here stops the sweep."""
    curves: Curves
    reusable: bool = True
    placement_group: Any = field(default_factory=ray.util.get_current_placement_group)


_folds: dict[tuple[str, str, int], Fold] = {}


def run_trial(config: dict[str, Any], shared: SweepContext) -> None:
    """The function trainable. Most errors are outcomes, so that Tune keeps the process."""
    reduce_full_collections()
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "60"  # for a model that is slow to be freed
    job: Job = config["job"]
    device = "cuda" if "GPU" in config["bundles"][0] else "cpu"
    context, metrics = FitContext(seed=job.key.seed, device=device, threads=1), {}
    try:
        if problem := _check_worker(shared, device):
            result = TrialResult(InputError(problem), {})
        else:
            run, fold = _run_job(job, shared, context)
            metrics = run.metrics
            scores = {f"score/{name}": [(0.0, value)] for name, value in metrics.items()}
            result = TrialResult(_make_outcome(run, fold, job), run.curves | scores)
    except (Exception, SystemExit) as error:
        print(f"{job.name} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        diverged = isinstance(error, FloatingPointError)  # deterministic, so not retried
        text = (
            f"{type(error).__name__}: {error}"[:MAX_ERROR_LENGTH].encode(errors="replace").decode()
        )
        reusable = diverged or not (device == "cuda" or isinstance(error, DEVICE_ERRORS))
        result = TrialResult(Outcome(None, error=text, retry=not diverged), {}, reusable)
    faulthandler.cancel_dump_traceback_later()
    if job.request.memory > LARGE_FIT_BYTES:
        gc.collect()
    report_to_tune(metrics or {"failed": 1}, result)  # Tune prints a line for an empty result
    if not result.reusable:
        raise RuntimeError("The trial's error may have left this process unusable, so it ends.")


def _check_worker(shared: SweepContext, device: str) -> str | None:
    sys.path += [root for root in shared.import_roots if root not in sys.path]
    # A worker that starts late would import what the user has edited since the sweep began.
    if changed := [name for name, code in shared.code.items() if _import_and_hash(name) != code]:
        return f"{changed[0]} was changed while the sweep ran. The same command resumes it."
    if error := device == "cuda" and probe_device(device):
        return (
            f"Ray gave a trial a GPU on {socket.gethostname()}, and torch can't run on it: "
            f"{error}. {INSTALL_HINT} --gpus 0 uses cores only."
        )
    return None


@cache
def _import_and_hash(module: str) -> str:
    importlib.import_module(module)
    return hash_user_code(module)


@lru_cache(maxsize=1)
def _load_user_objects(reference: Any) -> Any:
    return ray.get(reference)


def _run_job(job: Job, shared: SweepContext, context: FitContext) -> tuple[Run, Fold]:
    key, (protocol, classes) = job.key, _load_user_objects(shared.user_objects)
    fold_key = (key.digest, key.part, key.seed if protocol.varies_with_seed else 0)
    if fold_key not in _folds:
        while len(_folds) >= FOLD_CACHE_SIZE:
            del _folds[next(iter(_folds))]
        _folds[fold_key] = make_fold(ray.get(shared.data[key.digest]), protocol, key.part, key.seed)
    fold = copy.deepcopy(_folds[fold_key])  # isolates the next trial from a model's mutations
    if not REGISTERED_CLASSES:
        REGISTERED_CLASSES.update(classes)
    model = build_model(key.model, job.raw_settings)
    if shared.config.time_limit:
        # Its watchdog needs no interpreter lock, so it also ends a compiled loop that hangs.
        faulthandler.dump_traceback_later(shared.config.time_limit, exit=True, file=2)
    monitor = TrialMonitor(job, shared, context)
    context.cache = monitor.get_or_build_stage
    run = run_once(model, fold, protocol, context, monitor, shared.config.objective)
    run.diagnostics.update(monitor.pruned)
    return run, fold


def _make_outcome(run: Run, fold: Fold, job: Job) -> Outcome:
    record = {name: value for name, value in vars(run).items() if name != "per_user"}
    arrays = io.BytesIO()
    if job.key.part == "test":
        np.savez_compressed(arrays, allow_pickle=False, users=fold.users, **run.per_user)
    return Outcome(json.dumps(to_jsonable(record)), arrays.getvalue() or None)
