"""``map`` over Ray tasks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import ray

from hybridmt_ray.errors import UserError

Result = TypeVar("Result")

TASKS_PER_CORE = 2
LEAST_IN_FLIGHT = 4


@ray.remote(num_cpus=1)  # One CPU also makes Ray set OMP_NUM_THREADS=1.
def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


def ray_map(function: Callable[..., Result], *iterables: Iterable[Any]) -> Iterator[Result]:
    """Like ``map``: results in order, with only a few tasks per core under way or waiting.

    ``function`` is stored once for all tasks, so bind large shared arguments to it with
    ``functools.partial``. NumPy arrays arrive read-only, in tasks and in results. A task whose
    worker dies is run again. Needs a ``ray_session``.
    """
    if not ray.is_initialized():  # Ray would start itself, with none of our settings.
        raise RuntimeError("ray_map must be called inside ray_session()")
    shared = ray.put(function)
    pending: deque[ray.ObjectRef] = deque()
    try:
        for arguments in zip(*iterables, strict=True):
            pending.append(_call.remote(shared, arguments))
            cores = int(ray.cluster_resources().get("CPU", 0))
            if len(pending) >= max(LEAST_IN_FLIGHT, TASKS_PER_CORE * cores):
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        if ray.is_initialized():
            for task in pending:
                ray.cancel(task)


def _result(task: ray.ObjectRef) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, UserError):
            raise error.cause from None
        raise
