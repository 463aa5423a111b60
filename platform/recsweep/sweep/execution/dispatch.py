"""Which job starts next, and on which device."""

from collections import deque
from collections.abc import Sequence

from recsweep.sweep.execution.resources import Capacity, Placement
from recsweep.sweep.jobs import Job
from recsweep.sweep.search.schedule import Schedule


class Dispatcher:
    """Keeps cores and GPUs busy together: a job waits only for the resource type that it needs.

    A job's device never depends on which one happens to be free. Otherwise a sweep's numbers would
    depend on its timing, and the seeds of one configuration would differ by more than their seed.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule, self._gpu_queue = schedule, deque[Job]()
        self._partition_key: tuple[int, Capacity] | None = None

    def get_placement(self, job: Job, capacity: Capacity) -> Placement:
        device = self._schedule.devices.get(job.key.configuration)
        return capacity.allocate(job.request, device or capacity.choose_device(job.request))

    def pop_next_job(
        self, capacity: Capacity, running: Sequence[Placement]
    ) -> tuple[Job, Placement] | None:
        """Return the next job that fits in `capacity` minus the `running` placements."""

        def has_gpus(job: Job) -> bool:
            requested = self.get_placement(job, capacity).gpus
            return not requested or requested + sum(p.gpus for p in running) <= capacity.gpus

        if (free := capacity.slots - sum(p.slots for p in running)) <= 0:
            return None
        self._partition_gpu_jobs(capacity)
        queue = self._gpu_queue
        if not (queue and has_gpus(queue[0])):
            while (queue := self._schedule.queue) and not has_gpus(queue[0]):
                self._gpu_queue.appendleft(queue.popleft())  # a requeued job
        if not queue or (placement := self.get_placement(queue[0], capacity)).slots > free:
            return None
        self._schedule.devices.setdefault(queue[0].key.configuration, placement.device)
        return queue.popleft(), placement

    def _partition_gpu_jobs(self, capacity: Capacity) -> None:
        if capacity.gpus and self._partition_key != (now := (self._schedule.queued, capacity)):
            new = self._schedule.remove_jobs(
                lambda job: self.get_placement(job, capacity).device == "cuda"
            )
            # As in the schedule, searches go first.
            jobs = sorted([*self._gpu_queue, *new], key=lambda job: not job.searched)
            self._gpu_queue, self._partition_key = deque(jobs), now
