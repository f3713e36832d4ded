"""Makes chosen rows raise, hang or crash, in any sandbox that has this folder on its PYTHONPATH.

The file named by POISON_FILE maps a row's text to [effect, engines]. It is read at every batch.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path


def strike(effect: str, row: str) -> None:
    if effect == "raise":
        raise KeyError(row)
    if effect == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    while effect == "spin":
        pass
    time.sleep(3600)


def install(plan: Path) -> None:
    from hybridmt_ray.steps.engines import Propose

    propose = Propose.__call__

    def poisoned(step, batch):  # type: ignore[no-untyped-def]
        for row, (effect, engines) in json.loads(plan.read_bytes()).items():
            if step.pool in engines and row in batch.rows:
                strike(effect, row)
        propose(step, batch)

    Propose.__call__ = poisoned  # type: ignore[method-assign]


if "POISON_FILE" in os.environ and "sandbox import serve" in sys.orig_argv[-1]:
    install(Path(os.environ["POISON_FILE"]))
