"""The resources available to trials, and their allocation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from recsweep.core.errors import InputError
from recsweep.runtime.gpus import MIN_GPU_SPEEDUP, find_usable_gpus
from recsweep.runtime.machine import count_local_cores, get_local_memory
from recsweep.sweep.jobs import ResourceRequest

MB = 2**20
WORKER_MEMORY = 600 * MB
USABLE_MEMORY_FRACTION = 0.8
GPU_SHARE = 0.25
GPU_SHARE_MEMORY = 2048 * MB
"""What a model may need, besides CUDA's own and a pass of NAIS, in a quarter of a 16 GB GPU."""

Resources = dict[str, float]


def list_live_nodes() -> list[Resources]:
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


class ClusterInfo(NamedTuple):
    """A cluster's resources and library versions."""

    nodes: list[Resources]
    """The live nodes."""
    full_size: list[Resources]
    """The nodes at the autoscaler's maximum size; empty without an autoscaler."""
    versions: dict[str, str]


class Placement(NamedTuple):
    bundles: list[Resources]
    """Ray resources: the trial's own, then those of each rollout actor."""
    device: str
    slots: int
    """The number of one-core slots that it occupies."""

    @property
    def gpus(self) -> float:
        return sum(bundle.get("GPU", 0) for bundle in self.bundles)


@dataclass(frozen=True)
class Limits:
    """The maximum resources of one trial. Known before Ray starts."""

    cores: int
    memory: int
    gpus: bool = True
    """Whether it may take the GPUs that Ray counts."""

    @classmethod
    def from_local(cls, cpus: int | None) -> Self:
        import ray

        if not ray.is_initialized():
            return cls(
                cpus or count_local_cores(), int(USABLE_MEMORY_FRACTION * get_local_memory())
            )
        nodes = list_live_nodes()
        # A program's own Ray counts GPUs that torch can't run on, such as a Mac's.
        unusable = len(nodes) == 1 and nodes[0].get("GPU") and not find_usable_gpus()
        return replace(cls.from_nodes(cpus, nodes), gpus=not unusable)

    @classmethod
    def from_nodes(
        cls, cpus: int | None, live: list[Resources], full_size: Sequence[Resources] = ()
    ) -> Self:
        if not any(node.get("CPU", 0) >= 1 for node in [*live, *full_size]):
            raise InputError("The running Ray has no CPUs to run trials on.")
        capacity = Capacity.from_nodes(full_size or live, cpus)
        return cls(capacity.slots, capacity.max_node_memory)

    def check(self, request: ResourceRequest) -> None:
        if request.memory > self.memory:
            raise InputError(
                f"it needs about {request.memory / 2**30:,.1f} GB of memory on this data, and "
                f"there are {self.memory / 2**30:,.1f} GB."
            )
        if request.runners > self.cores:
            raise InputError(f"env_runners is {request.runners}, and there are {self.cores} cores.")


@dataclass(frozen=True)
class Capacity:
    """A running Ray, as slots of one core and its share of the memory."""

    slots: int
    slot_memory: int
    max_node_memory: int
    gpus: int = 0
    gpu_nodes: "Capacity | None" = None
    """The part that trials on a GPU can use."""

    @classmethod
    def from_nodes(
        cls, nodes: Sequence[Resources], cpus: int | None = None, gpus: int | None = None
    ) -> Self:
        """`cpus` and `gpus` are the user's caps."""
        nodes = [node for node in nodes if node.get("CPU", 0) >= 1]
        with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1 and gpus != 0]
        cores, gpu_count = (int(sum(n.get(kind, 0) for n in nodes)) for kind in ("CPU", "GPU"))
        per_core = min((node["memory"] / node["CPU"] for node in nodes), default=0)
        return cls(
            slots=min(cores, cpus or cores),
            slot_memory=max(1, int(per_core / MB)) * MB,
            max_node_memory=int(max((node["memory"] for node in nodes), default=0) / MB) * MB,
            gpus=min(gpu_count, gpus or gpu_count) if with_gpus else 0,
            gpu_nodes=cls.from_nodes(with_gpus, cpus, 0) if with_gpus else None,
        )

    def choose_device(self, request: ResourceRequest) -> str:
        """`cuda` if the GPUs have a higher throughput of such trials than all the cores."""
        on_gpu = self.allocate(request, "cuda")
        if not (self.gpu_nodes and on_gpu.gpus) or request.gpu_speedup < MIN_GPU_SPEEDUP:
            return "cpu"
        gpu_trials = min(self.gpus // on_gpu.gpus, self.gpu_nodes.slots // on_gpu.slots)
        cpu_trials = self.slots // self._allocate_cpus(request).slots
        return "cuda" if request.gpu_speedup * gpu_trials >= cpu_trials else "cpu"

    def allocate(self, request: ResourceRequest, device: str) -> Placement:
        """The result fits even after node loss: without a GPU, it falls back to cores."""
        if not (device == "cuda" and request.gpu_speedup and self.gpu_nodes):
            return self._allocate_cpus(request)
        bundles, _, slots = self.gpu_nodes._allocate_cpus(request)
        share = min(1, GPU_SHARE * max(1, math.ceil(request.memory / GPU_SHARE_MEMORY)))
        share = 1 / int(1 / share)  # so that equal shares fill each GPU
        while share * len(bundles) > self.gpus:
            share /= 2
        return Placement([bundle | {"GPU": share} for bundle in bundles], "cuda", slots)

    def _allocate_cpus(self, request: ResourceRequest) -> Placement:
        # Tune reuses a process only for a trial with equal resources, hence whole shares.
        shares = math.ceil((request.memory + WORKER_MEMORY) / self.slot_memory)
        bundle: Resources = {"memory": min(shares * self.slot_memory, self.max_node_memory)}
        if request.runners < self.slots:  # otherwise it works while its rollout actors wait
            bundle["CPU"] = 1
        runner_cpus = 1.0
        while runner_cpus * request.runners > self.slots:
            runner_cpus /= 2
        slots = min(self.slots, max(shares, 1 + request.runners))
        return Placement([bundle, *[{"CPU": runner_cpus}] * request.runners], "cpu", slots)
