"""The ways a run ends early through no mistake in the request."""

from hybridmt_ray.errors import UserError


class RunStopped(UserError):
    """A disk, a store or an engine failed. What was finished is kept for the next attempt."""

    exit_status = 1

    @classmethod
    def by(cls, error: OSError) -> "RunStopped":
        return cls(
            f"Stopped by a storage error: {error}. Finished shards are kept. Once the disk or "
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
