"""Running a schedule with Ray's `Tuner`."""

import gc
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.logger import CSVLoggerCallback
from ray.tune.result import AUTO_RESULT_KEYS
from ray.tune.schedulers import FIFOScheduler

from recsweep.runtime.environment import override_environment
from recsweep.sweep.execution.csv_logger import CsvLogger
from recsweep.sweep.execution.monitor import PAYLOAD, SweepContext
from recsweep.sweep.execution.resources import Resources
from recsweep.sweep.execution.searcher import StalePlacementError, SweepSearcher
from recsweep.sweep.execution.stages import start_store
from recsweep.sweep.execution.tensorboard import EventFiles
from recsweep.sweep.execution.worker import TrialResult, run_trial
from recsweep.sweep.search.schedule import Progress, Schedule
from recsweep.sweep.storage.directory import CACHE, CALLBACK_FILES, TENSORBOARD

TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output can't be silenced
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would wait for the running trials
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # a sweep resumes from its database
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the searcher suggests only jobs that fit
}


def run_schedule(
    schedule: Schedule,
    directory: Path,
    on_progress: Callable[[Progress], None],
    full_size: Sequence[Resources] = (),
) -> None:
    """Run every job on the Ray that is running.

    If it can scale up to `full_size`, pending trials request those nodes from the autoscaler.
    """
    with ExitStack() as stack:
        stack.enter_context(override_environment(TUNE_ENVIRONMENT))
        store = start_store(directory / CACHE)
        stack.callback(ray.kill, store)
        trainable = tune.with_resources(
            tune.with_parameters(
                run_trial, shared=SweepContext.from_plan(schedule.plan, store, directory / CACHE)
            ),
            lambda config: tune.PlacementGroupFactory(config["bundles"]),
        )
        searcher = SweepSearcher(schedule, full_size, on_progress, store, directory / CACHE)
        events = stack.enter_context(closing(EventFiles(directory / TENSORBOARD)))
        callbacks = [
            CsvLogger() if type(callback) is CSVLoggerCallback else callback
            for callback in schedule.plan.config.make_callbacks()
        ]
        run_config = tune.RunConfig(
            name=CALLBACK_FILES,
            storage_path=str((directory if callbacks else directory / CACHE).absolute()),
            callbacks=[Recorder(searcher, events), *callbacks],
            verbose=0,
        )
        while not schedule.finished:
            tune_config = tune.TuneConfig(
                search_alg=searcher,
                scheduler=ActorReuseScheduler(searcher),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config["job"].name,
                trial_dirname_creator=lambda trial: trial.trial_id,
            )
            try:
                with suppress(StalePlacementError):
                    tune.Tuner(trainable, tune_config=tune_config, run_config=run_config).fit()
            except KeyboardInterrupt as interrupt:
                # Tune then ends its workers only once it is freed, and a notebook keeps tracebacks.
                traceback.clear_frames(interrupt.__traceback__)
                gc.collect()
                raise


class ActorReuseScheduler(FIFOScheduler):
    """Leaves a trial open after its outcome, until the searcher has a use for its process.

    Tune ends a process that no trial is waiting for, as at the end of each wave of a search, and
    its successor would spend seconds on imports.
    """

    def __init__(self, searcher: SweepSearcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._searcher = searcher

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._searcher.running[trial.trial_id].trial = trial

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        if not (isinstance(final := result.get(PAYLOAD), TrialResult) and final.reusable):
            return self.CONTINUE
        self._searcher.idle[trial] = time.monotonic(), final.placement_group
        return self.NOOP

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts every pending trial by itself."""
        while self._searcher.released:
            tune_controller.stop_trial(self._searcher.released.pop())


class Recorder(tune.Callback):
    """Takes curves and outcomes out of the results, before other callbacks see them."""

    def __init__(self, searcher: SweepSearcher, events: EventFiles) -> None:
        self._searcher, self._events = searcher, events

    def __getstate__(self) -> dict[str, Any]:
        return {}

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._searcher.running[trial.trial_id].started = time.monotonic()

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        name, payload = str(trial), result.pop(PAYLOAD, None)
        if isinstance(payload, TrialResult):
            self._searcher.running[trial.trial_id].outcome = payload.outcome
            self._events.finish(name, payload.curves)
            return
        # Without a payload, it is the model that has called `tune.report`.
        reported = {k: v for k, v in result.items() if k not in (*AUTO_RESULT_KEYS, "done")}
        for epoch, metrics in payload or [(result["training_iteration"], reported)]:
            self._events.add(name, metrics, epoch)

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        self._events.flush()
