"""How numbers and names are written, the same in the console, the page and the figures."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

NO_VALUE = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
MAX_NAMES = 5
_METRIC_LABELS = {"ndcg": "NDCG", "hr": "HR", "mrr": "MRR", "map": "MAP"}


def format_score(value: float) -> str:
    return f"{value:z.4f}".replace("-", MINUS) if math.isfinite(value) else NO_VALUE


def format_mean_sd(mean: float, sd: float) -> str:
    suffix = "" if math.isnan(sd) else f" \N{PLUS-MINUS SIGN} {format_score(sd)}"
    return format_score(mean) + suffix


def format_signed(value: float, spec: str = ".4f") -> str:
    return f"{value:+z{spec}}".replace("-", MINUS) if math.isfinite(value) else NO_VALUE


def format_range(low: float, high: float, *, signs: bool = False) -> str:
    formatter = format_signed if signs else format_score
    return f"{formatter(low)} to {formatter(high)}" if math.isfinite(low + high) else NO_VALUE


def format_p_value(p: float) -> str:
    if math.isnan(p):
        return NO_VALUE
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def format_metric(metric: str) -> str:
    kind, at, rest = metric.partition("@")
    return _METRIC_LABELS.get(kind, kind if ":" in kind else kind.capitalize()) + at + rest


def format_value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in settings.items())


def join_names(names: list[str]) -> str:
    omitted = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" and {omitted} more" if omitted > 0 else "")


def make_slug(name: str) -> str:
    """A part of a file's name that is safe on any system and in LaTeX."""
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:40].strip("-") or "x"
