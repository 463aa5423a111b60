"""RecTools' metrics of a directory's lists, under our names. Runs in the peers' environment."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from rectools import metrics
from rectools.metrics.distances import PairwiseDistanceCalculator
from scipy.spatial.distance import pdist, squareform


class CosineDistances(PairwiseDistanceCalculator):
    """RecTools leaves the distance to its caller. Ours is between items' sets of users."""

    def __init__(self, train):
        users_by_item = pd.crosstab(train.item_id, train.user_id)
        self.items = users_by_item.index
        self.distances = squareform(pdist(users_by_item, "cosine"))

    def _get_distances_for_item_pairs(self, first, second):
        return self.distances[self.items.get_indexer(first), self.items.get_indexer(second)]


def main(directory, k):
    train, test, lists = (
        pd.read_csv(directory / f"{name}.csv") for name in ("train", "test", "lists")
    )
    by_name = {
        "hr": metrics.HitRate(k),
        "ndcg": metrics.NDCG(k, divide_by_achievable=True),
        "mrr": metrics.MRR(k),
        "precision": metrics.Precision(k),
        "recall": metrics.Recall(k),
        "coverage": metrics.CatalogCoverage(k, normalize=True),
        "novelty": metrics.MeanInvUserFreq(k),
        "popularity": metrics.AvgRecPopularity(k),
        "diversity": metrics.IntraListDiversity(k, CosineDistances(train)),
    }
    values = metrics.calc_metrics(by_name, lists, test, train, train.item_id.unique())
    # RecTools divides by all of a user's targets, and we by at most k of them.
    targets = test.groupby("user_id").size()
    precisions = metrics.MAP(k).calc_per_user(lists, test)
    values["map"] = (precisions * targets / np.minimum(targets, k)).mean()
    print(json.dumps({f"{name}@{k}": float(value) for name, value in values.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
