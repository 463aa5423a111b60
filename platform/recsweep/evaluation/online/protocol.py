"""The settings of an interactive episode, and the names of its metrics."""

import re
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator

from recsweep.core.errors import InputError
from recsweep.core.histories import Array
from recsweep.core.settings import suggest_name
from recsweep.data.interactions import Interactions
from recsweep.evaluation.protocol import Protocol

QUIT_RULES = ("none", "boredom", "patience")
HIT_RATING = 4.0
REPLAY_TURNS = 40
MATRIX_TURNS = 30
MAX_TURNS = 500
REPORTED_TURNS = (20, 10, 5)


class OnlineProtocol(Protocol):
    tie_rule: ClassVar[str] = "Ties between items are broken at random."

    split: str = "interactive"
    turns: int | None = Field(None, ge=1, le=MAX_TURNS)
    """The most turns in an episode. Unset, it is 40, or 30 on Coat."""
    quit: str | None = None
    """`none`, `boredom`, `patience` or `module:name`. Unset, it is none, or boredom on Coat."""
    response: str | None = Field(None, pattern=":")
    """A response model of your own, as `module:name`."""
    turn_reward: str | None = Field(None, pattern=":")
    """A reward of your own, as `module:name`. Plain `reward` is a setting of several models."""

    @field_validator("refit")
    @classmethod
    def _ignore_refit(cls, refit: bool) -> bool:
        return False

    @field_validator("quit")
    @classmethod
    def _check_quit(cls, rule: str | None) -> str | None:
        if rule is not None and rule not in QUIT_RULES and ":" not in rule:
            raise ValueError(
                f"the quit rules are {', '.join(QUIT_RULES)}, or your own as module:name."
                + suggest_name(rule, QUIT_RULES)
            )
        return rule

    @property
    def needs_ids(self) -> bool:
        """Whether `response`, `turn_reward` or `quit` is a custom function."""
        return bool(self.response or self.turn_reward or ":" in (self.quit or ""))

    def fill_defaults(self, data: Interactions) -> Self:
        """Return a copy, with the defaults for `data` in place of unset `turns` and `quit`."""
        turns, rule = (REPLAY_TURNS, "none") if data.rewards is None else (MATRIX_TURNS, "boredom")
        return self.model_copy(update={"turns": self.turns or turns, "quit": self.quit or rule})

    @property
    def varies_with_seed(self) -> bool:
        return True

    def get_default_metrics(self) -> Sequence[str]:
        turns = self.turns or REPLAY_TURNS
        horizons = [turns, *(horizon for horizon in REPORTED_TURNS if horizon < turns)]
        return [*(f"return@{horizon}" for horizon in horizons), "length"]

    def parse_metric(self, name: str) -> str:
        name = name.strip().lower()
        if not (match := re.fullmatch("return@([1-9][0-9]{0,8})", name)):
            return super().parse_metric(name)
        if self.turns and int(match[1]) > self.turns:
            raise ValueError(f"{name} needs more than the episodes' {self.turns} turns")
        return name

    def get_extra_inputs(self, data: Interactions) -> list[Array]:
        genres = data.categories
        categories = [] if genres is None else [genres.indptr, genres.items]
        return categories + super().get_extra_inputs(data)

    def infer_defaults(self, logs: Sequence[Interactions]) -> dict[str, Any]:
        defaults = [self.fill_defaults(log).model_dump(include={"turns", "quit"}) for log in logs]
        if any(values != defaults[0] for values in defaults):
            raise InputError(
                "These data sets have different defaults for turns and quit. Set both in the "
                "protocol, or sweep each data set by itself."
            )
        return defaults[0]

    def check_model(self, name: str, model: type) -> None:
        """Accept every `model`: one that is not a `Policy` acts greedily."""

    def describe_settings(self, negatives: Collection[int]) -> list[str]:
        phrases = [f"{self.turns or REPLAY_TURNS} turns", f"quit rule {self.quit or 'none'}"]
        plugins = {"response": self.response, "reward": self.turn_reward}
        phrases += [f"{role} {name}" for role, name in plugins.items() if name]
        return phrases + super().describe_settings(negatives)
