"""The interface of a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from recsweep.sweep.execution.resources import ClusterInfo, Resources
from recsweep.sweep.plan import Plan
from recsweep.sweep.search.schedule import Progress, Schedule
from recsweep.words import format_count

OnProgress = Callable[[Progress], None]


class Cluster(ABC):
    name: str

    @abstractmethod
    def query_resources(self) -> ClusterInfo:
        """Query the cluster's resources. Raise `InputError` if it does not respond."""

    @abstractmethod
    def run(self, plan: Plan, schedule: Schedule, directory: Path, show: OnProgress) -> None:
        """Run the schedule's missing trials, and store them in its database."""

    @cached_property
    def info(self) -> ClusterInfo:
        return self.query_resources()

    def describe(self) -> str:
        now, peak = _format_nodes(self.info.nodes), _format_nodes(self.info.full_size)
        return f"{self.name}: {now}" + (f"; it can grow to {peak}" if peak not in (now, "") else "")


def _format_nodes(nodes: list[Resources]) -> str:
    counts = {
        "node": len(nodes),
        "core": int(sum(node.get("CPU", 0) for node in nodes)),
        "GPU": int(sum(node.get("GPU", 0) for node in nodes)),
    }
    return ", ".join(format_count(n, noun) for noun, n in counts.items() if n)
