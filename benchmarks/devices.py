"""A GPU against one core: whether they agree, and the time of training, rollouts and ranking.

The log is generated, with the size of Goodbooks. Without a GPU it times the core alone. The column
`expected` is the model's own `gpu_speedup`, by which it is given a GPU or not.
"""

import argparse
import sys
from itertools import islice
from types import SimpleNamespace

import measure
import numpy as np
import torch

from recsweep.algos.baselines.nais.learning import Learner
from recsweep.algos.baselines.nais.network import Network, make_initial_state
from recsweep.algos.chrl.policy import HierarchicalPolicy
from recsweep.algos.chrl.states import CandidateEncoder
from recsweep.algos.common.blocks import iter_blocks
from recsweep.algos.online.hierarchical.rollout import RolloutSpec
from recsweep.algos.registry import build_model
from recsweep.core.context import FitContext
from recsweep.core.histories import Histories
from recsweep.envs.history_revision import HistoryRevision
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers
from recsweep.envs.interactive.quit_rules import MissLimit
from recsweep.runtime.gpus import probe_device
from recsweep.runtime.threads import limit_threads

TARGET_SPEEDUP = 30
TURNS = 40
TOLERANCE = 1e-3
"""The allowed error of a value, as a fraction of the largest expected value."""
MAX_MISMATCH = 0.005
"""Above 0, since rounding can flip an action, which changes its episode's reward."""


def make_log(users, items):
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(2.4, 1.05, users).astype(int).clip(2, min(120, items // 2))
    sampled = (items * rng.random(lengths.sum()) ** 2).astype(int)
    rows = [list(dict.fromkeys(row.tolist())) for row in np.split(sampled, lengths.cumsum()[:-1])]
    return Histories.from_lists([row for row in rows if len(row) > 1], items).numbered()


def make_network(log, device):
    state = make_initial_state(log.n_items, 16, 16, np.random.default_rng(0))
    # As large as after training, so that attention and scores are far from uniform.
    state["history"], state["target"] = 30 * state["history"], 30 * state["target"]
    return Network.from_state(state, 0.5, device)


def prepare_nais(log, device, batch):
    """Each step's loss, over a quarter of an epoch."""
    learner = Learner(make_network(log, device), 0.02)
    steps = max(2, len(log.items) // batch // 4)

    def train():
        blocks = iter_blocks(log, "all", 4, batch, np.random.default_rng(0), device)
        return torch.stack([learner.step(block) for block in islice(blocks, steps)])

    return train


def prepare_revision(log, device, batch):
    """The reward of each of three trajectories an episode, over an epoch."""
    network, sizes = make_network(log, device), SimpleNamespace(hidden_size=8, initial_logit=0.0)
    encoder = CandidateEncoder(network, None)
    env = HistoryRevision(log, encoder, network.score_candidates, device=device, cached=True)
    policy = HierarchicalPolicy(encoder.sizes, sizes, np.random.default_rng(0)).to(device)

    @torch.no_grad()
    def play(rows):
        episodes = env.reset(rows, np.random.default_rng(rows[0]))
        revise = policy.high(episodes.summary)[:, None] > env.draw_uniform(len(rows), 3).logit()
        revised = env.step_high(revise)
        keep = policy.select_items(revised, env.draw_uniform(len(revised.features)).logit())
        return env.step_low(~keep)[0]

    def run_epoch():
        batches = np.split(np.arange(len(log)), range(batch, len(log), batch))
        return torch.cat([play(rows) for rows in batches])

    return run_epoch


def prepare_ranking(log, device, batch):
    """Each user's ten best scores."""
    network, users = make_network(log, device), log.take(slice(batch))
    return lambda: network.score_catalogue(users.to(device)).topk(10).values


def prepare_sasrec(log, device, batch):
    """The mean loss of an epoch on a quarter of the users. Dropout would differ between devices."""
    torch.manual_seed(0)
    model = build_model("sasrec", {"batch_size": batch, "dropout": 0})
    trainer = model.trainer(log.take(slice(len(log) // 4)), FitContext(device=device))
    return lambda: torch.tensor(list(trainer.train_epoch(0).values()))


def prepare_rollouts(log, device, batch):
    """The total return. The agent is nearly greedy, as its samples differ between devices."""
    torch.manual_seed(0)
    env = InteractiveEnv(MatrixUsers(log.matrix()), TURNS, MissLimit())
    model = build_model("hierarchical", {"episodes": batch, "temperature": 1e-9})
    network = model.build_network(env, 0).to(device)
    spec = RolloutSpec(env, model.posterior).to(device)

    @torch.no_grad()
    def run_rollout():
        _, totals = spec.rollout(network, slice(None), np.random.default_rng(0))
        return totals["return"].float()[None]

    return run_rollout


WORKLOADS = [
    # The model, its setting for the batch, and that setting's default and a size that fills a GPU.
    ("NAIS training", prepare_nais, "nais", "batch_size", (256, 16_384)),
    ("SASRec training", prepare_sasrec, "sasrec", "batch_size", (2048, 16_384)),
    ("reviser's rollouts", prepare_revision, "hrl", "agent_batch_size", (256, 16_384)),
    ("interactive rollouts", prepare_rollouts, "hierarchical", "episodes", (256, 16_384)),
    ("NAIS full ranking", prepare_ranking, None, None, (16_384,)),
]


def measure_mismatch(actual, expected):
    """Return the fraction of `actual` that is not within `TOLERANCE` of `expected`."""
    close = (actual - expected).abs() <= TOLERANCE * expected.abs().max()
    return 1 - close.float().mean().item()


def run(prepare, log, device, batch):
    """The first call's result, and the seconds of the second."""
    with limit_threads(1):  # BLAS too, in which some products on the CPU are made
        work = prepare(log, device, batch)
        result = work().cpu()
        with measure.measure_time() as cost:
            work().cpu()  # the copy waits for the GPU
    return result, cost.wall


def compare(log, device):
    rows = []
    cases = [(*case, min(batch, len(log))) for *case, batches in WORKLOADS for batch in batches]
    for name, prepare, model, setting, batch in dict.fromkeys(cases):
        expected, cpu = run(prepare, log, "cpu", batch)
        rows.append({"work": name, "batch": batch, "one core s": cpu})
        if model:
            rows[-1]["expected"] = float(build_model(model, {setting: batch}).gpu_speedup(log))
        if device:
            actual, gpu = run(prepare, log, device, batch)
            share = measure_mismatch(actual, expected)
            rows[-1] |= {"GPU s": gpu, "times": cpu / gpu, "differing": share}
            rows[-1]["agree"] = share <= MAX_MISMATCH
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=49_000)
    parser.add_argument("--items", type=int, default=10_000)
    options = parser.parse_args()
    device = None if (error := probe_device("cuda")) else "cuda"
    log = make_log(options.users, options.items)
    rows = compare(log, device)
    gpu = torch.cuda.get_device_name() if device else "no GPU"
    measure.print_table(rows, f"{len(log):,} users, {len(log.items):,} interactions, {gpu}")
    if not device:
        print(f"\nNothing was compared, as torch can't run on a GPU: {error}.")
        return
    print(
        f"\n{sum(row['times'] >= TARGET_SPEEDUP for row in rows)} of {len(rows)} reach "
        f"{TARGET_SPEEDUP} times a core."
    )
    if not all(row["agree"] for row in rows):
        sys.exit("The GPU and the CPU disagree.")


if __name__ == "__main__":
    main()
