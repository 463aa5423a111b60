"""The gridworld's parts: mining against PyFIM, and learning against RLlib's own PPO."""

import json
import tempfile
from contextlib import closing
from functools import partial

import numpy as np
from measure import HERE, Cost, run_peer
from steps import record, time_median

from recsweep import FitContext, load_data
from recsweep.algos.gridworld.biclusters.mining import mine_biclusters
from recsweep.algos.registry import build_model
from recsweep.runtime.local import local_ray

PPO_BATCH = 16_384
FASTEST_PPO = {
    "num_envs_per_env_runner": 256,
    "train_batch_size_per_learner": PPO_BATCH,
    "minibatch_size": PPO_BATCH,
    "num_epochs": 1,
}
"""One pass over each batch, in one minibatch."""
STEPS = 10**6


def load_positives(path):
    log = load_data(path).histories
    log = log if log.ratings is None else log.where(log.ratings >= 3)
    return log.take(np.flatnonzero(log.lengths)).numbered()


def time_mining(path):
    """PyFIM's faster algorithm counts the maximal biclusters; Bimax counts and samples them."""
    log = load_positives(path)
    for min_users, min_items in ((70, 5), (100, 2)):
        step = f"mine {min_users} users by {min_items} items"
        shape = {"min_users": min_users, "min_items": min_items, "limit": 2500}
        search = partial(mine_biclusters, log, "bimax", **shape, rng=np.random.default_rng(0))
        search()  # loads the compiled code
        cost, result = time_median(search)
        record(step, cost, score=int(result.found_count))
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump([log[user].tolist() for user in range(len(log))], file)
            file.flush()
            script = HERE / "peers" / "closed_sets.py"
            process = run_peer(script, file.name, min_users, min_items, "count")
        peer = min(process.parse_json().values(), key=lambda miner: miner["seconds"])
        cost = Cost(peer["seconds"], peer["seconds"], process.peak_mb)
        record(step, cost, who="PyFIM", score=peer["count"])


def time_learning(path):
    # Here, so that the memory of mining is not that of RLlib.
    from recsweep.algos.gridworld.algorithm import PpoTrainer, TableTrainer

    model = build_model("gridworld", {"grid_size": 30})
    step = "a million steps of learning"
    with local_ray():
        env, config = model.make_env(load_positives(path), FitContext()), model.config
        steps = env.allowed.sum() * config.episode_length * config.epochs
        cost, _ = time_median(
            lambda: FitContext().train(model, TableTrainer(env, config, 0, model.q))
        )
        record(step, cost.scale(STEPS / steps))
        ppo = config.model_copy(update={"ppo_settings": FASTEST_PPO})
        with closing(PpoTrainer(env, ppo, 0, model.q)) as trainer:
            trainer.algorithm.train()
            cost, _ = time_median(trainer.algorithm.train)
        record(step, cost.scale(STEPS / PPO_BATCH), who="RLlib's PPO", sample="batches")
