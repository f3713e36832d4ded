"""Small functions for a sandbox to run, and a runner whose engine is ``str.upper``."""

import os
import pickle
import signal
import time
from collections import Counter
from types import SimpleNamespace

from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.sandbox import Fault
from hybridmt_ray.steps.batch import Translation


def act(what):
    if what == "raise":
        raise KeyError("a confidential claim")
    if what == "refuse":
        raise UserError("a bad glossary")
    if what == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if what == "sleep":
        time.sleep(600)
    while what == "spin":
        pass
    return os.getpid()


def killed_at_first(mark, *_):
    if not mark.exists():
        mark.touch()
        act("crash")
    return pickle.dumps(["done"]), Counter()


class Shouter:
    """Stands in for `Runner` where the subject is a run's bookkeeping. Rows with ☠ fail."""

    def __init__(self):
        self.seen = []
        self.before_batch = lambda rows: None
        self.sandbox = SimpleNamespace(close=lambda: None, stop=lambda: None)

    def __call__(self, system, options, limits):
        self.suffix = "" if options.preset == "default" else "!"
        return self

    def advance(self, span, payload, size):
        rows = pickle.loads(payload).rows
        self.before_batch(rows)
        self.seen += rows
        return pickle.dumps(self.attempt(rows, None)), Counter(shout=0.001)

    def attempt(self, rows, engine):
        if any("☠" in row for row in rows if row):
            raise Fault("crashed (Segmentation fault)")
        return [
            Translation(row.upper() + self.suffix, "smt", 0.5)
            if row
            else Translation(row, None, None)
            for row in rows
        ]
