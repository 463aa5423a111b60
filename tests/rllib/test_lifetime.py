import gc
import weakref
from contextlib import closing

from matching import make_matching_trainer


def test_an_environment_is_freed_with_its_trainer_and_no_collection(ray_running):
    with closing(make_matching_trainer()) as trainer:
        trainer.train_epoch(0)
        gc.collect()  # a library's first import may leave frames that refer to the environment
        trainer.train_epoch(1)
        env = weakref.ref(trainer.algorithm.env_runner.env)
        gc.disable()
    try:
        assert env() is None
    finally:
        gc.enable()
