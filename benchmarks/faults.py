"""Break a run at random moments, resume it, and compare the result with an unbroken run's.

    python -m benchmarks.faults --system SYSTEM [--moments 32] [--small-disk DIR] [-- OPTIONS]

Runs on a local cluster of a head and two one-core workers. OPTIONS go to `hybridmt translate`.
Each output suffers up to seven faults in turn, so resumed runs are broken too.
`store` needs SeaweedFS's `weed` on PATH, and `disk` a file system of under 1 GB to fill.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.bulk import distinct_sentences
from benchmarks.bulk_servers import S3Server, cluster_environment, family, kill, processes_with
from hybridmt_ray import storage
from hybridmt_ray.pipelines.destination import Destination

FAULTS = ("actor", "engine", "node", "driver", "everything", "disk", "store", "poison")
SURVIVED = ("actor", "engine", "node")
"""Faults that the run itself must outlive."""

FILES = 30
NODE_ATTEMPTS = 10
FAULTS_PER_OUTPUT = 7
MOST_PARTS_BETWEEN_FAULTS = 3
BATCH_PAUSE = 1.5
ENDINGS = ["", ".parquet"]
RESULTS = ["translation", "engine", "confidence", "flags"]


class Trials:
    def __init__(self, arguments: argparse.Namespace, folder: Path, store: S3Server | None) -> None:
        self.arguments, self.folder, self.store = arguments, folder, store
        self.random = random.Random(arguments.seed)
        self.effects = cycle(["raise", "crash", "sleep", "spin"])
        self.rows = distinct_sentences(arguments.rows)
        (folder / "input").mkdir()
        size = -(-len(self.rows) // FILES)
        for start in range(0, len(self.rows), size):
            texts = self.rows[start : start + size]
            table = pa.table({"id": range(start, start + len(texts)), "text": texts})
            pq.write_table(table, folder / "input" / f"{start:08}.parquet")
        self.cluster: Any = None
        self.poison({}, pause=0)
        self.start_cluster()
        started = time.monotonic()
        driver = self.start(str(folder / "unbroken"))
        self.await_parts(driver, str(folder / "unbroken"), 1)
        self.start_up_seconds = time.monotonic() - started
        assert driver.wait() == 0, (folder / "log").read_text()
        self.expected = read(str(folder / "unbroken"))
        assert self.expected["text"].to_pylist() == self.rows

    def start_cluster(self) -> None:
        from ray.cluster_utils import Cluster

        from hybridmt_ray.pipelines import ray_internals

        head = {"num_cpus": 0, "include_dashboard": False, "node_ip_address": "127.0.0.1"}
        with ray_internals.bare_head():
            self.cluster = Cluster(True, head_node_args=head, shutdown_at_exit=False)
            for _ in range(2):
                self.add_node()

    def add_node(self) -> None:
        for _ in range(NODE_ATTEMPTS - 1):
            with suppress(Exception):  # Ray allows a node a fixed time, however busy the machine.
                self.cluster.add_node(num_cpus=1)
                return
        self.cluster.add_node(num_cpus=1)

    def start(self, output: str, **variables: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, str(Path(__file__).parents[1] / "jobs" / "translate.py")]
        command += [str(self.folder / "input"), output, "--system", self.arguments.system]
        command += ["--column", "text", *self.arguments.options]
        environment = {**os.environ, "RAY_ADDRESS": self.cluster.address, **variables}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def await_parts(
        self, driver: subprocess.Popen[bytes], output: str, count: int, seconds: float = 1800
    ) -> None:
        end = time.monotonic() + seconds
        while driver.poll() is None and finished_parts(output) < count and time.monotonic() < end:
            time.sleep(0.2)

    def run(self, faults: list[str], name: str) -> list[str]:
        """Make one output under these faults. Gives those that struck before it was whole."""
        places = {"disk": self.arguments.small_disk, "store": self.store and self.store.bucket}
        output = storage.join(next(filter(None, map(places.get, faults)), self.folder), name)
        struck, poisoned, plan, variables = [], None, {}, {}
        if "poison" in faults:
            poisoned, effect = self.random.randrange(len(self.rows)), next(self.effects)
            plan = {self.rows[poisoned]: [effect, ["smt", "nmt"]]}
            variables = {"HYBRIDMT_PATIENCE": "0.25"} if effect in ("sleep", "spin") else {}
            struck.append("poison")
            print(f"{name}: row {poisoned} is made to {effect}", flush=True)
        whole = 0 if poisoned is None else 3

        self.poison(plan, pause=BATCH_PAUSE)
        driver, fresh = self.start(output, **variables), True
        for fault in (fault for fault in faults if fault != "poison"):
            more = self.random.randrange(MOST_PARTS_BETWEEN_FAULTS + 1)
            if fresh and not more:
                early = self.random.uniform(0, self.start_up_seconds)
                self.await_parts(driver, output, finished_parts(output) + 1, seconds=early)
            else:
                self.await_parts(driver, output, finished_parts(output) + more)
                time.sleep(self.random.uniform(0, BATCH_PAUSE))
            parts, fresh = finished_parts(output), fault not in SURVIVED
            over = driver.poll() is not None or (parts == FILES and not fresh)
            with ExitStack() as repairs:
                if over or not self.strike(fault, driver, repairs):
                    break
                ending = f", exit {driver.wait(timeout=900)}" if fresh else ""
            struck.append(fault)
            print(f"{name}: {fault} at {parts}/{FILES} parts{ending}", flush=True)
            if fresh:
                if looks_whole(output):
                    self.compare(output, poisoned)
                driver = self.start(output, **variables)
        self.poison(plan, pause=0)
        assert driver.wait(timeout=900) == whole, f"exit {driver.returncode}"
        assert looks_whole(output)
        self.compare(output, poisoned)
        if "disk" in faults:
            storage.remove(output)
            storage.remove(Destination(output).state)
        print(f"{name}: equal to the unbroken run's", flush=True)
        return struck

    def run_all(self, waiting: list[str]) -> Counter[str]:
        done: Counter[str] = Counter()
        for number in count():
            if not waiting:
                break
            faults = waiting[:FAULTS_PER_OUTPUT]
            while "disk" in faults and "store" in faults:  # An output lies on only one of them.
                faults.remove("disk")
            while faults.count("poison") > 1:
                faults.remove("poison")
            self.random.shuffle(faults)
            for fault in self.run(faults, f"output-{number}{self.random.choice(ENDINGS)}"):
                waiting.remove(fault)
                done[fault] += 1
        return done

    def strike(self, fault: str, driver: subprocess.Popen[bytes], repairs: ExitStack) -> bool:
        if fault in ("actor", "engine"):
            mark = "ray::MapWorker" if fault == "actor" else "sandbox import serve"
            while not (found := processes_with(mark, os.getpid())) and driver.poll() is None:
                time.sleep(0.05)
            kill(self.random.sample(found, min(1, len(found))))
            return bool(found)
        if fault == "node":
            node = self.random.choice(sorted(self.cluster.worker_nodes, key=lambda n: n.node_id))
            kill([p for [started] in node.all_processes.values() for p in family(started[0].pid)])
            self.cluster.worker_nodes.remove(node)
            self.add_node()
        elif fault == "driver":
            driver.kill()
        elif fault == "everything":
            self.kill_everything()
            self.start_cluster()
        elif fault == "disk":
            ballast = Path(self.arguments.small_disk, "ballast")
            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**16))
            repairs.callback(ballast.unlink)
        elif fault == "store" and self.store:
            self.store.stop()
            repairs.callback(self.store.start)
        return True

    def kill_everything(self) -> None:
        spared = self.store.process.pid if self.store and self.store.process else None
        kill([process for process in psutil.Process().children(True) if process.pid != spared])

    def poison(self, rows: dict[str, Any], pause: float) -> None:
        storage.write_json(os.environ["POISON_FILE"], {"rows": rows, "pause": pause})

    def compare(self, output: str, poisoned: int | None) -> None:
        expected = self.expected.to_pylist()
        if poisoned is not None:
            expected[poisoned].update(zip(RESULTS, [None, None, None, "failed"], strict=True))
        assert read(output).to_pylist() == expected, f"{output} differs from the unbroken run"


def finished_parts(output: str) -> int:
    with suppress(FileNotFoundError):  # A draft was renamed during the listing.
        listing = storage.list_files(Destination(output).parts, recursive=False)
        return sum(file.name.startswith("part-") for file in listing)
    return 0


def looks_whole(output: str) -> bool:
    destination = Destination(output)
    return storage.exists(destination.marker if destination.is_folder else output)


def read(output: str) -> pa.Table:
    filesystem, path = storage.resolve(output)
    return pq.read_table(path, filesystem=filesystem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, type=storage.absolute)
    parser.add_argument("--moments", type=int, default=32)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--rows", type=int, default=240)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=storage.absolute)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    if arguments.small_disk and shutil.disk_usage(arguments.small_disk).total > 2**30:
        parser.error("--small-disk would be filled, so it must be a file system of under 1 GB")
    possible = {"disk": bool(arguments.small_disk), "store": S3Server.installed()}
    faults = [fault for fault in arguments.faults if possible.get(fault, True)]
    if skipped := set(arguments.faults) - set(faults):
        print("Not tried:", *sorted(skipped))

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(stack.enter_context(cluster_environment()))
        os.environ["POISON_FILE"] = str(folder / "poison.json")
        site = Path(__file__).with_name("faults_site")
        os.environ["PYTHONPATH"] = f"{site}{os.pathsep}{site.parents[1]}"
        stack.callback(lambda: kill(psutil.Process().children(recursive=True)))
        store = S3Server(folder / "store") if "store" in faults else None
        if store:
            os.environ.update(store.environment)
            store.start()
        (folder / "log").touch()
        try:
            trials = Trials(arguments, folder, store)
            waiting = list(islice(cycle(faults), arguments.moments))
            trials.random.shuffle(waiting)
            done = trials.run_all(waiting)
            log = (folder / "log").read_text()
            assert not any(row in log for row in trials.rows), "a row's text reached the log"
        except BaseException:
            print((folder / "log").read_text()[-4000:], file=sys.stderr)
            raise
        print(f"{done.total()} faults, every output equal to the unbroken run's:", json.dumps(done))


if __name__ == "__main__":
    main()
