"""Models by name. A model's module is imported only when it is asked for."""

from collections.abc import Mapping
from typing import Any

from recsweep.core.errors import InputError
from recsweep.core.recommender import Recommender
from recsweep.core.settings import import_object, parse_settings, suggest_name

MODELS = {
    "popularity": "recsweep.algos.baselines.popularity:Popularity",
    "global-average": "recsweep.algos.baselines.global_average:GlobalAverage",
    "item-knn": "recsweep.algos.baselines.item_knn:ItemKnn",
    "user-knn": "recsweep.algos.baselines.user_knn:UserKnn",
    "ease": "recsweep.algos.baselines.ease:Ease",
    "fism": "recsweep.algos.baselines.fism.model:Fism",
    "nais": "recsweep.algos.baselines.nais.model:Nais",
    "lightgcn": "recsweep.algos.baselines.lightgcn.model:LightGcn",
    "sasrec": "recsweep.algos.sequential.model:SasRec",
    "gru4rec": "recsweep.algos.sequential.model:Gru4Rec",
    "blend": "recsweep.algos.baselines.blend.model:Blend",
    "hrl": "recsweep.algos.chrl.model:Hrl",
    "chrl": "recsweep.algos.chrl.model:Chrl",
    "chrl-plus": "recsweep.algos.reweighting.model:ChrlPlus",
    "hybrid": "recsweep.algos.hybrid.model:Hybrid",
    "gridworld": "recsweep.algos.gridworld.model:Gridworld",
    "gridworld-plus": "recsweep.algos.gridworld.model:GridworldPlus",
}
POLICIES = {
    "bandit": "recsweep.algos.bandits.bandit:Bandit",
    "random": "recsweep.algos.bandits.controls:Random",
    "diverse": "recsweep.algos.bandits.controls:Diverse",
    "told": "recsweep.algos.bandits.controls:QuitRuleOracle",
    "gridworld-online": "recsweep.algos.online.gridworld:GridworldOnline",
    "ppo": "recsweep.algos.online.stock.policy:Ppo",
    "dqn": "recsweep.algos.online.stock.policy:Dqn",
    "sac": "recsweep.algos.online.stock.policy:Sac",
    "appo": "recsweep.algos.online.stock.policy:Appo",
    "impala": "recsweep.algos.online.stock.policy:Impala",
    "hierarchical": "recsweep.algos.online.hierarchical.policy:Hierarchical",
}
"""The models for the interactive split alone."""
BUILTIN_MODELS = MODELS | POLICIES


Model = str | type[Recommender[Any]]
"""A shipped model's name, a user's `package.module:name`, or a class."""

REGISTERED_CLASSES: dict[str, type[Recommender[Any]]] = {}
"""The classes that were passed as objects, by name. A notebook's can't be imported."""


def get_model_name(model: Model) -> str:
    """The name under which results record `model`, and by which `get_model_class` finds it."""
    if isinstance(model, str):
        return model
    if not (isinstance(model, type) and issubclass(model, Recommender)):
        raise InputError(
            f"A model is a name or a subclass of recsweep.Recommender, and {model!r} is neither."
        )
    name = f"{model.__module__}:{model.__qualname__}"
    if builtin := next((key for key, path in BUILTIN_MODELS.items() if path == name), None):
        return builtin
    REGISTERED_CLASSES[name] = model
    return name


def get_model_class(name: str) -> type[Recommender[Any]]:
    """The class for a shipped model's name, or for a user's `package.module:name`."""
    if name in REGISTERED_CLASSES:
        return REGISTERED_CLASSES[name]
    if name not in BUILTIN_MODELS and ":" not in name:
        raise InputError(
            f"Unknown model {name!r}.{suggest_name(name, BUILTIN_MODELS)} "
            f"The models are {', '.join(BUILTIN_MODELS)}, or your own as package.module:name."
        )
    model = import_object(BUILTIN_MODELS.get(name, name))
    if not (isinstance(model, type) and issubclass(model, Recommender)):
        raise InputError(f"{name} is not a subclass of recsweep.Recommender.")
    return model


def build_model(name: str, settings: Mapping[str, Any] | None = None) -> Recommender[Any]:
    """An unfitted model, with `settings` over its defaults."""
    model = get_model_class(name)
    return model(parse_settings(model.Config, settings or {}, where=name))
