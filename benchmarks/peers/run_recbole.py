"""Times one RecBole model. Runs in the peers' environment; see `peers.recbole`.

It has one thread and waits for nothing, so its CPU time stands for its wall time too.
"""

import json
import sys
import time

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

COMMON = {
    "benchmark_filename": ["train", "valid", "test"],
    "load_col": {"inter": ["user_id", "item_id"]},
    "metrics": ["NDCG", "Hit"],
    "topk": [5, 10],
    "valid_metric": "NDCG@10",
    "eval_batch_size": 2**21,  # its default ranks one user at a time, which is slower
    "use_gpu": False,
    "show_progress": False,
}


def time_pass(loader, limit, consume):
    """The result, the seconds of a whole pass over `loader`, and whether those are scaled up."""
    loader_class, starts = type(loader), []
    truncated = limit is not None and limit + 1 < len(loader)

    # The trainer looks at the loader's class, so the bound goes into a subclass.
    class Bounded(loader_class):
        def __iter__(self):
            for batch in super().__iter__():
                starts.append(time.process_time())
                if truncated and len(starts) > limit + 1:
                    return
                yield batch

    loader.__class__ = Bounded
    start = time.process_time()
    result = consume(loader)
    seconds = time.process_time() - start
    if truncated:  # the first batch warms up, and is left out
        seconds = (starts[-1] - starts[1]) / limit * len(loader)
    return result, seconds, truncated


def main():
    job = json.loads(sys.argv.pop())
    config = Config(model=job["model"], dataset="fold", config_dict=COMMON | job["config"])
    init_seed(0, True)
    train, _, test = data_preparation(config, create_dataset(config))

    start = time.process_time()
    model = get_model(job["model"])(config, train._dataset)
    result = {"build": time.process_time() - start, "epoch": 0.0, "rank": 0.0, "estimated": False}
    trainer = get_trainer(config["MODEL_TYPE"], job["model"])(config, model)
    if job["train_batches"] != 0:
        _, result["epoch"], result["estimated"] = time_pass(
            train, job["train_batches"], lambda batches: trainer._train_epoch(batches, 0)
        )
    if job["rank_batches"] != 0:
        scores, result["rank"], truncated = time_pass(
            test, job["rank_batches"], lambda users: trainer.evaluate(users, load_best_model=False)
        )
        result["estimated"] |= truncated
        if not result["estimated"]:
            result |= {"ndcg@10": float(scores["ndcg@10"]), "hr@10": float(scores["hit@10"])}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
