"""Times the classic models of implicit, LensKit, RecTools and Cornac, in the peers' environment.

Each library's function takes the training matrix and puts it in that library's form, which is not
timed. It returns two functions: one fits a model, and one gives users' top ten items.
"""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from steps import record, time_batches, time_median

NEIGHBOURS, REGULARIZATION, TOP = 100, 500, 10
WARM_UP_USERS, WARM_UP_ITEMS = 50, 300


def prepare_implicit(name, train):
    from implicit.nearest_neighbours import CosineRecommender

    def fit():
        # It counts an item as its own neighbour.
        model = CosineRecommender(K=NEIGHBOURS + 1, num_threads=1)
        model.fit(train, show_progress=False)
        return model

    def get_top(model, users):
        if len(users) == 1:  # its faster single-user path
            return [model.recommend(users[0], train[users[0]], N=TOP)[0]]
        return model.recommend(users, train[users], N=TOP)[0]

    return fit, get_top


def prepare_lenskit(name, train):
    from lenskit import recommend, topn_pipeline
    from lenskit.basic import PopScorer
    from lenskit.data import from_interactions_df
    from lenskit.knn import EASEScorer, ItemKNNScorer, UserKNNScorer

    data, neighbours = from_interactions_df(_make_frame(train)), {"feedback": "implicit"}
    scorer = {
        "popularity": lambda: PopScorer(score="count"),
        "item-knn": lambda: ItemKNNScorer(max_nbrs=NEIGHBOURS, save_nbrs=NEIGHBOURS, **neighbours),
        "user-knn": lambda: UserKNNScorer(max_nbrs=NEIGHBOURS, **neighbours),
        "ease": lambda: EASEScorer(regularization=REGULARIZATION),
    }[name]

    def fit():
        pipeline = topn_pipeline(scorer())
        pipeline.train(data)
        return pipeline

    return fit, lambda model, users: [recommend(model, user, TOP).ids() for user in users]


def prepare_rectools(name, train):
    from rectools.dataset import Dataset
    from rectools.models import EASEModel, PopularModel

    data = Dataset.construct(_make_frame(train).assign(weight=1, datetime=pd.Timestamp(0)))
    unfitted = {
        "popularity": lambda: PopularModel(popularity="n_interactions"),
        "ease": lambda: EASEModel(REGULARIZATION, recommend_n_threads=1),
    }[name]

    def get_top(model, users):
        lists = model.recommend(users, data, TOP, filter_viewed=True)
        return lists["item_id"].to_numpy().reshape(len(users), -1)

    return lambda: unfitted().fit(data), get_top


def prepare_cornac(name, train):
    from cornac.data import Dataset
    from cornac.models import EASE, MostPop

    data = Dataset.from_uir([(*pair, 1.0) for pair in zip(*train.nonzero(), strict=True)])
    unfitted = {
        "popularity": MostPop,
        "ease": lambda: EASE(lamb=REGULARIZATION, posB=False, verbose=False),
    }[name]

    def get_top(model, users):
        return [model.recommend(user, TOP, remove_seen=True, train_set=data) for user in users]

    return lambda: unfitted().fit(data), get_top


LIBRARIES = {
    "implicit": prepare_implicit,
    "LensKit": prepare_lenskit,
    "RecTools": prepare_rectools,
    "Cornac": prepare_cornac,
}


def time_peer(library, name, directory):
    fold = np.load(Path(directory, "fold.npz"))
    train = sparse.csr_matrix((np.ones(len(fold["items"])), fold["items"], fold["indptr"]))
    users, targets = np.arange(train.shape[0]), fold["targets"]
    warm_up = np.random.default_rng(0).random((WARM_UP_USERS, WARM_UP_ITEMS)) < 0.2
    fit, top = LIBRARIES[library](name, sparse.csr_matrix(warm_up, dtype=float))
    top(fit(), users[:2])

    fit, top = LIBRARIES[library](name, train)
    cost, model = time_median(fit)
    record("fit", cost)
    # The libraries that answer one user at a time gain nothing from large batches.
    batch = {"LensKit": 64, "Cornac": 64}.get(library, 8192)
    cost, lists, fields = time_batches(lambda rows: top(model, users[rows]), len(users), batch)
    hits = [
        target in items for target, items in zip(targets, _flatten_batches(lists), strict=False)
    ]
    record("full ranking", cost, **(fields or {"score": np.mean(hits)}))
    requests = iter(np.random.default_rng(0).choice(users, (256, 1)))
    record("one list", time_median(lambda: top(model, next(requests)))[0])
    with tempfile.TemporaryDirectory() as temp_dir:
        path = Path(temp_dir, "model")
        record("save", time_median(lambda: path.write_bytes(pickle.dumps(model, 5)))[0])
        record("load", time_median(lambda: pickle.loads(path.read_bytes()))[0])


def _make_frame(train):
    return pd.DataFrame(dict(zip(("user_id", "item_id"), train.nonzero(), strict=True)))


def _flatten_batches(batches):
    return (items for lists in batches for items in lists)
