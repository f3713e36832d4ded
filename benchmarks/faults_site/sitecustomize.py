"""Makes chosen rows raise, hang or crash, in any sandbox that has this folder on its PYTHONPATH.

The file named by POISON_FILE is read at every step. Its `rows` maps a text to [effect, engines].
Its `pause` is seconds of sleep per batch, which make a small run last at no cost.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path


def strike(effect, row):
    if effect == "raise":
        raise KeyError(row)
    if effect == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    while effect == "spin":
        pass
    time.sleep(3600)


class Poisoned:
    def __init__(self, step):
        self.step, self.name, self.pool = step, step.name, step.pool

    def __call__(self, batch):
        plan = json.loads(Path(os.environ["POISON_FILE"]).read_bytes())
        for row, (effect, engines) in plan["rows"].items():
            if self.pool in engines and row in batch.rows:
                strike(effect, row)
        if not batch.plans and len(batch.rows) > 1:
            time.sleep(plan["pause"])
        self.step(batch)


if "POISON_FILE" in os.environ and "sandbox import serve" in sys.orig_argv[-1]:
    from hybridmt_ray.system import System

    steps = System.steps
    System.steps = lambda *arguments: [Poisoned(step) for step in steps(*arguments)]
