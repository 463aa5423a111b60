"""How well each reviser finds the loans that a generated log marks as made for someone else."""

import argparse
from importlib.resources import files

import numpy as np
import yaml
from measure import print_table

from recsweep import FitContext, load_data
from recsweep.algos.baselines.blend.model import SCORERS
from recsweep.algos.registry import build_model
from recsweep.algos.reweighting.model import ChrlPlus
from recsweep.runtime.local import local_ray
from recsweep.runtime.threads import limit_threads

ABLATION = yaml.safe_load((files("recsweep") / "tune_configs/chrl-plus-ablation.yaml").read_text())
REVISERS = {
    "hrl": ("hrl", {"targets": "last"}),
    "chrl": ("chrl", {"targets": "last"}),
    "keep-or-delete": ("chrl", ABLATION["models"]["keep-or-delete"]["settings"]),
    "chrl-plus": ("chrl-plus", {}),
}


def find_removals(model, inputs, last_items):
    """Return each rule's mask of removed entries. `hrl` and `chrl` revise for `last_items`."""
    if not isinstance(model, ChrlPlus):
        return {"set aside": ~model.compute_keep_mask(inputs, last_items)}
    rules = {"set aside": ~model.compute_keep_mask(inputs)}
    if model.reweights:
        shares = model.compute_shares(inputs, model.compute_adjustment(inputs))
        for name, share in {
            "all scorers": shares.mean(1),
            **dict(zip(SCORERS, shares.T, strict=True)),
        }.items():
            rules[f"lightest 8%, {name}"] = share < np.quantile(share, 0.08)
    return rules


def measure(source, reviser, seeds):
    data = load_data(source)
    log, by_rule = data.histories, {}
    earlier = log.ages > 0
    noise = data.noise[earlier]
    for seed in range(seeds):
        model = build_model(*REVISERS[reviser])
        model.fit(log, FitContext(seed))
        for rule, removed in find_removals(model, log.where(earlier), log.items[~earlier]).items():
            by_rule.setdefault(rule, []).append((removed.sum(), (removed & noise).sum()))
    for rule, counts in by_rule.items():
        removed, hits = np.mean(counts, axis=0)
        yield {
            "data": source,
            "reviser": reviser,
            "rule": rule,
            "seeds": len(counts),
            "removed": removed / len(noise),
            "precision": hits / removed if removed else "",
            "recall": hits / noise.sum(),
            "chance precision": noise.mean(),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = parser.parse_args().seeds
    runs = [*(("demo", reviser) for reviser in REVISERS), ("school-like", "chrl-plus")]
    with local_ray(), limit_threads(1):
        rows = [row for source, reviser in runs for row in measure(source, reviser, seeds)]
    print_table(rows, "Noise removal")


if __name__ == "__main__":
    main()
