"""Finding the rows that make a batch fail, and translating everything else as usual."""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress

from hybridmt_ray.pipelines.sandbox import Fault
from hybridmt_ray.pipelines.stopped import BrokenEngine
from hybridmt_ray.steps.batch import Translation

Attempt = Callable[[Sequence[str | None], str | None], list[Translation]]
"""Translates rows with the named engine alone, or with None as the run asks. Raises Fault."""

FALLBACK = "fallback"
FAILED = "failed"

GROUP_ROWS = 32
MOST_FAILURES_BEFORE_A_SUCCESS = 8
MOST_FAILURES = 200
ENGINE_RESULTS = ("smt", "nmt", "mixed")


def isolate(
    rows: Sequence[str | None], attempt: Attempt, fallbacks: Sequence[str]
) -> tuple[list[Translation], dict[int, str]]:
    """Translate a batch that has failed once. Also say, by position, which rows fail and how.

    The sound rows are translated once more as one batch, so their output does not depend on the
    search. If no row is at fault (the process was killed, say), that is the original batch.
    """
    found, causes = _search(rows, attempt)
    sound = [None if row in causes else row for row in rows]
    try:
        results = attempt(sound, None)
    except Fault:  # Only together do they fail, as when memory is short.
        results = [found.get(row, Translation(None, None, None)) for row in sound]
    rescued = {row: _fall_back(row, attempt, fallbacks) for row in causes}
    return (
        [rescued.get(row, result) for row, result in zip(rows, results, strict=True)],
        {position: causes[row] for position, row in enumerate(rows) if row in causes},
    )


def _search(
    rows: Sequence[str | None], attempt: Attempt
) -> tuple[dict[str | None, Translation], dict[str | None, str]]:
    """Try rows singly until an engine has shown that it works, then in groups.

    Each fault costs a new process and perhaps a time-out, so two levels beat bisection.
    """
    waiting = [row for row in dict.fromkeys(rows) if row is not None]
    random.Random(0).shuffle(waiting)  # A run of bad rows must not look like a broken engine.
    found: dict[str | None, Translation] = {}
    causes: dict[str | None, str] = {}
    proven = False
    while waiting:
        size = GROUP_ROWS if proven else 1
        group, waiting = waiting[:size], waiting[size:]
        if len(group) > 1:
            with suppress(Fault):
                found.update(zip(group, attempt(group, None), strict=True))
                continue
        for row in group:
            try:
                found[row] = attempt([row], None)[0]
                proven = proven or found[row].engine in ENGINE_RESULTS
            except Fault as fault:
                causes[row] = str(fault)
                if len(causes) >= (MOST_FAILURES if proven else MOST_FAILURES_BEFORE_A_SUCCESS):
                    raise BrokenEngine.because(str(fault)) from None
    return found, causes


def _fall_back(row: str | None, attempt: Attempt, engines: Sequence[str]) -> Translation:
    for engine in engines:
        with suppress(Fault):
            result = attempt([row], engine)[0]
            return result._replace(flags=(*result.flags, FALLBACK))
    return Translation(None, None, None, (FAILED,))
