"""The interactive split: each policy on each shape of log, and `hierarchical` beside PPO."""

import time
from contextlib import closing
from typing import NamedTuple

from inputs import read_log
from measure import Cost
from settings import QUIT_RULE, get_quick_settings
from steps import OUR_NAME, record, time_batches, time_median

from recsweep import FitContext, load_data
from recsweep.algos.registry import build_model
from recsweep.core.policy import ensure_policy
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers
from recsweep.evaluation.online.episodes import SCORES_PER_BATCH, run_episodes
from recsweep.evaluation.online.fold import make_online_fold
from recsweep.evaluation.online.protocol import OnlineProtocol
from recsweep.evaluation.registry import make_protocol
from recsweep.evaluation.run import fit_fold
from recsweep.runtime.local import local_ray
from recsweep.training.fit import prepare_runtime
from recsweep.training.global_seeds import seed_globals

RULES = OnlineProtocol(quit=QUIT_RULE)
FASTEST_PPO = {
    "epochs": 3,
    "num_envs_per_env_runner": 128,
    "train_batch_size_per_learner": 4096,
    "minibatch_size": 4096,
    "num_epochs": 1,
}
"""One pass over each batch, in one minibatch. It learns little, but no setting steps faster."""


class CurvePoint(NamedTuple):
    seconds: float
    steps: float
    validation: float


def measure_curve(name, settings, fold):
    """The seconds that building the trainer took, and a `CurvePoint` after each epoch."""
    model, points = build_model(name, settings), []
    with prepare_runtime(model, 1):
        seed_globals(0, "fit")
        start = time.process_time()
        trainer = model.trainer(fold.train, FitContext(environment=fold.environment))
        seconds = setup = time.process_time() - start
        steps = 0
        with closing(trainer):
            for epoch in range(trainer.epochs):
                start = time.process_time()
                metrics = trainer.train_epoch(epoch)
                seconds += time.process_time() - start
                steps += metrics.get("steps") or model.config.train_batch_size_per_learner
                trainer.update_model()
                returns = run_episodes(model, fold.validation).rewards.sum(1)
                points.append(CurvePoint(seconds, steps, returns.mean()))
    return setup, points


def time_against_ppo(path):
    """Both train with their defaults, and are timed in CPU seconds without their validation."""
    fold = make_online_fold(load_data(path), RULES, "validation")
    defaults = build_model("hierarchical").config
    # The same training as with the defaults, scored after every update.
    by_update = {"epochs": defaults.epochs * defaults.updates_per_epoch, "updates_per_epoch": 1}
    runs = {
        OUR_NAME: ("hierarchical", by_update),
        "RLlib's PPO": ("ppo", {}),
        "RLlib's PPO, one pass": ("ppo", FASTEST_PPO),
    }
    curves = {}
    with local_ray():
        for name in ("ppo", "hierarchical"):  # so that no timed run includes imports
            measure_curve(name, {"epochs": 0}, fold)
        for who, (name, settings) in runs.items():
            setup, curves[who] = measure_curve(name, settings, fold)
            last = curves[who][-1]
            seconds = (last.seconds - setup) / last.steps * 10**6
            record("a million steps", Cost(seconds, seconds), who=who)

    # PPO keeps its best epoch, so that is its final return.
    best = max(curves["RLlib's PPO"], key=lambda point: point.validation)
    reached = next((p for p in curves[OUR_NAME] if p.validation >= best.validation), None)
    step = "reach PPO's best return"
    for who, point in ((OUR_NAME, reached), ("RLlib's PPO", best)) if reached else ():
        record(step, Cost(point.seconds, point.seconds), who=who, score=point.validation)
    if not reached:
        record(step, note="not reached")


def time_policy(subject, directory):
    """The split, an epoch of training, and an episode with each test user."""
    unfitted, data = build_model(*get_quick_settings(subject)), read_log(directory)
    with prepare_runtime(unfitted, 1):
        warm_up = make_online_fold(load_data("demo"), RULES, "test")
        run_episodes(
            _fit(unfitted, warm_up), warm_up.held_out
        )  # imports, and loads the compiled code
        cost, fold = time_median(lambda: make_online_fold(data, RULES, "test"))
        record("split", cost)
        cost, policy = time_median(lambda: _fit(unfitted, fold))
        record("fit", cost)
        env = fold.held_out

        def run_batch(rows):
            rules = env.turns, env.reveal_quit_rule()
            run_episodes(
                policy,
                InteractiveEnv(MatrixUsers(env.responses[rows]), *rules, categories=env.categories),
            )

        batch = max(1, min(SCORES_PER_BATCH, policy.scores_per_batch) // env.n_items)
        cost, _, fields = time_batches(run_batch, env.n_users, batch)
        record("episodes", cost, **fields)


def _fit(unfitted, fold):
    protocol = make_protocol(split="interactive", quit=QUIT_RULE)
    return ensure_policy(fit_fold(unfitted, fold, protocol, FitContext()).model, fold.train)
