"""The interactive split: what policies train on, and the users on whom they are scored."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recsweep.core.errors import InputError
from recsweep.core.histories import Array, Histories
from recsweep.core.items import ItemFeatures
from recsweep.core.seeding import make_rng
from recsweep.data.interactions import Interactions
from recsweep.envs.interactive import InteractiveEnv, MatrixUsers, Plugin, quit_rules
from recsweep.evaluation.online.protocol import HIT_RATING, OnlineProtocol
from recsweep.evaluation.online.rewards import predict_ratings
from recsweep.evaluation.protocol import Part
from recsweep.evaluation.task import Fold

TEST_SHARE = 0.10
VALIDATION_SHARE = 0.05
MIN_USER_COUNT = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class OnlineFold(Fold):
    """`train` has the training users' hits, or with a reward matrix the whole log.

    Items are renumbered, and only those that occur in `train` can be offered.
    """

    environment: InteractiveEnv
    """For `FitContext.environment`."""
    validation: InteractiveEnv
    """For early stopping. None of its users is in `train`, unless there is a reward matrix."""
    held_out: InteractiveEnv
    """The one to score on: `validation` itself, or the test users."""


def make_online_fold(
    data: Interactions, protocol: OnlineProtocol, part: Part, seed: int = 0
) -> OnlineFold:
    """Split `data`, a log to replay or one with a reward matrix, to score the users of `part`.

    `seed` draws a search's validation users. The test part is the same for every seed. Raises
    `InputError` if the log has too few users, or no hits.
    """
    protocol = protocol.fill_defaults(data)
    if data.rewards is not None:
        return _make_matrix_fold(data, data.rewards, protocol, part)
    hits = _select_hits(data, protocol)
    training, validating, testing = _split_users(data, seed if part == "validation" else 0)
    training = training[hits.lengths[training] > 0]
    if not len(training):
        raise InputError(
            f"{data.name}: no training user has a hit. {_describe_hits(data, protocol)}"
        )
    train = hits.take(training).numbered()
    items = np.flatnonzero(train.item_counts())
    train = replace(
        train, items=np.searchsorted(items, train.items).astype(np.int32), n_items=len(items)
    )
    build, responses = _make_env_factory(data, protocol, train, items), hits.matrix()[:, items]

    def replay(users: Array) -> InteractiveEnv:
        ids = (data.user_ids[users], data.item_ids[items]) if protocol.needs_ids else None
        return build(MatrixUsers(responses[users]), ids=ids)

    validation = replay(validating)
    held_out, users = (replay(testing), testing) if part == "test" else (validation, validating)
    notes = (_describe_hits(data, protocol), *_describe_boredom(protocol, validation))
    return OnlineFold(
        train=train,
        environment=replay(training),
        validation=validation,
        held_out=held_out,
        users=users,
        notes=notes,
        part=part,
        features=_get_features(data, items),
    )


def make_full_environment(
    data: Interactions, protocol: OnlineProtocol
) -> tuple[Histories, InteractiveEnv]:
    """Return the training data and environment of a policy that is to be saved.

    No user is held out, and the users and items of `data` keep their indices.
    """
    protocol = protocol.fill_defaults(data)
    if data.rewards is not None:
        fold = _make_matrix_fold(data, data.rewards, protocol, "validation")
        return fold.train, fold.environment
    hits = _select_hits(data, protocol).numbered()
    if not len(hits.items):
        raise InputError(f"{data.name}: no user has a hit. {_describe_hits(data, protocol)}")
    build = _make_env_factory(data, protocol, hits, np.arange(hits.n_items))
    return hits, build(MatrixUsers(hits.matrix()), ids=(data.user_ids, data.item_ids))


def _split_users(data: Interactions, seed: int) -> list[Array]:
    """Training, validation and test users. The test users depend only on the user count."""
    count = len(data.histories)
    if count < MIN_USER_COUNT:
        raise InputError(
            f"{data.name}: the interactive split needs {MIN_USER_COUNT} users or more, "
            f"and this log has {count}."
        )
    shuffled = make_rng(0, "interactive test users").permutation(count)
    testing, others = np.split(shuffled, [round(TEST_SHARE * count)])
    shuffled = make_rng(seed, "interactive validation users").permutation(others)
    validating, training = np.split(shuffled, [round(VALIDATION_SHARE * count)])
    return [np.sort(users) for users in (training, validating, testing)]


def _make_matrix_fold(
    data: Interactions, rewards: Array, protocol: OnlineProtocol, part: Part
) -> OnlineFold:
    log = data.histories.numbered()
    if log.ratings is None or np.ptp(log.ratings) == 0:
        raise InputError(f"{data.name}: a reward matrix needs a log with varied ratings.")
    if protocol.min_rating is not None:
        raise InputError(f"{data.name}: min_rating has no meaning where the rating is the reward.")
    low, high = float(log.ratings.min()), float(log.ratings.max())
    build = _make_env_factory(data, protocol, log, np.arange(log.n_items))

    def make_env(matrix: Array) -> InteractiveEnv:
        users = MatrixUsers(((matrix - low) / (high - low)).astype(np.float32))
        return build(users, reward_range=(low, high), ids=(data.user_ids, data.item_ids))

    predicted = make_env(predict_ratings(log, log.ratings))
    held_out = make_env(rewards) if part == "test" else predicted
    note = (
        "Policies train and are validated on rewards predicted from the log. They are tested on "
        "the same users, with the data set's own reward matrix."
    )
    return OnlineFold(
        train=log,
        environment=predicted,
        validation=predicted,
        held_out=held_out,
        users=np.arange(len(log)),
        notes=(note,),
        part=part,
        features=_get_features(data, np.arange(log.n_items)),
    )


def _get_features(data: Interactions, items: Array) -> ItemFeatures | None:
    return None if data.catalogue is None else data.catalogue.features.take(items)


def _make_env_factory(
    data: Interactions, protocol: OnlineProtocol, train: Histories, items: Array
) -> partial[InteractiveEnv]:
    """Return a factory of environments that differ only in their users."""
    assert protocol.turns
    genres = data.categories
    categories = None if genres is None else quit_rules.encode_categories(genres.take(items))
    rule: quit_rules.QuitRule | Plugin | None = None
    if protocol.quit == "patience":
        rule = quit_rules.MissLimit()
    elif protocol.quit == "boredom" and data.rewards is not None:
        rule = quit_rules.make_distance_boredom(data.rewards)
    elif protocol.quit == "boredom" and categories is not None:
        rule = quit_rules.make_category_boredom(categories)
    elif protocol.quit == "boredom":
        rule = quit_rules.make_embedding_boredom(train)
    elif protocol.quit != "none":
        rule = Plugin(str(protocol.quit), (0, 1))
    return partial(
        InteractiveEnv,
        turns=protocol.turns,
        quit_rule=rule,
        categories=categories,
        response=Plugin(protocol.response, (0, 1)) if protocol.response else None,
        reward=Plugin(protocol.turn_reward) if protocol.turn_reward else None,
    )


def _select_hits(data: Interactions, protocol: OnlineProtocol) -> Histories:
    log = data.histories
    return log if log.ratings is None else log.where(log.ratings >= _get_hit_rating(protocol))


def _get_hit_rating(protocol: OnlineProtocol) -> float:
    return HIT_RATING if protocol.min_rating is None else protocol.min_rating


def _describe_hits(data: Interactions, protocol: OnlineProtocol) -> str:
    hit = f"a rating of {_get_hit_rating(protocol):g} or more (min_rating)"
    if data.histories.ratings is None:
        hit = "an item in the user's own log"
    return (
        f"A hit is {hit}. A replay can't show what users would have made of items that they "
        "never met: those count as misses."
    )


def _describe_boredom(protocol: OnlineProtocol, env: InteractiveEnv) -> list[str]:
    source = "embeddings of the training hits" if env.categories is None else "their categories"
    return [f"Boredom compares items by {source}."] if protocol.quit == "boredom" else []
