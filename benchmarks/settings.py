"""The settings with which models are timed."""

from recsweep.algos.registry import get_model_class

_COSINE = {"neighbours": 100, "shrinkage": 0, "asymmetry": 0.5}
PEER_SETTINGS = {
    "item-knn, cosine": ("item-knn", _COSINE | {"user_damping": 0}),
    "user-knn, cosine": ("user-knn", _COSINE),
}
REVISE_FOR_EACH_CANDIDATE = ("hrl", "chrl")
SEARCH_ALL_USERS = ("user-knn", "gridworld-plus")
FILTER = "audience=children"
QUIT_RULE = "boredom"


def get_quick_settings(subject):
    """A model's name and its settings: the defaults, but one epoch of each stage that has any."""
    if subject in PEER_SETTINGS:
        return PEER_SETTINGS[subject]
    fields = get_model_class(subject).Config.model_fields
    settings = {key: 1 for key in fields if key.endswith("epochs") and fields[key].default != 0}
    if "patience" in fields and fields["patience"].default:
        settings["patience"] = None  # Early stopping would train twice.
    if subject in REVISE_FOR_EACH_CANDIDATE:
        settings["targets"] = "last"
    return subject, settings
