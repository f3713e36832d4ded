"""The ways a run ends early through no mistake in the request."""

from collections.abc import Iterator
from contextlib import contextmanager

from hybridmt_ray.errors import UserError


class RunStopped(UserError):
    """A disk, a store or an engine failed. What was finished is kept for the next attempt."""

    exit_status = 1

    @classmethod
    def by(cls, error: OSError) -> "RunStopped":
        return cls(
            f"Stopped by a storage error: {error}. Finished work is kept. Once the disk or "
            "store is usable, run the same command again."
        )


class BrokenEngine(RunStopped):
    """So many rows fail that the fault cannot lie in the rows."""

    @classmethod
    def because(cls, cause: str) -> "BrokenEngine":
        return cls(
            f"Stopped because row after row fails: the engine {cause}. Check the system, the "
            "installation and free memory, then run the same command again."
        )


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a failure of a disk or a store into one message. Also works as a decorator."""
    try:
        yield
    except OSError as error:
        raise RunStopped.by(error) from error


def unseen(location: str) -> UserError:
    return UserError(
        f"A worker cannot see {location}. On a cluster, use an s3:// or gs:// address, or a "
        "folder that every node mounts at the same path."
    )
