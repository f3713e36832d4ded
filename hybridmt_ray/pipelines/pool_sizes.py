"""Which steps share an actor, and how many actors each pool may have."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import yaml

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.stored import BERT
from hybridmt_ray.pipelines.runner import Span
from hybridmt_ray.system import System

LAUNCHER_CONFIG = "~/ray_bootstrap_config.yaml"
ACTOR_BYTES = 700 * 2**20
"""An actor with its sandbox, but without NMT's weights. Only bounds the sharing of cores."""
BERT_BYTES = 1200 * 2**20
"""What mBERT and its library add. A system names its BERT, and does not hold it."""

ROOMY_CORES_PER_POOL = 4


class Capacity(NamedTuple):
    """What a cluster has now, and the most it can have."""

    cpus: int
    gpus: int
    memory: float
    most_cpus: int
    most_gpus: int


class Pool(NamedTuple):
    """One Ray Data actor pool. ``cpus`` and ``gpus`` are per actor."""

    engine: str | None
    span: Span
    cpus: float
    gpus: float
    initial: int
    most: int


def cluster_capacity(resources: Mapping[str, float], *, may_grow: bool) -> Capacity:
    """Ray does not publish an autoscaler's limits, so they come from its configuration.

    ``ray up`` leaves that on the head node. Elsewhere, as under KubeRay, HYBRIDMT_MAX_CPUS and
    HYBRIDMT_MAX_GPUS give them.
    """
    now = {kind: int(resources.get(kind, 0)) for kind in ("CPU", "GPU")}
    most = {kind: max(now[kind], _ceiling(kind) if may_grow else 0) for kind in now}
    return Capacity(now["CPU"], now["GPU"], resources.get("memory", 0), most["CPU"], most["GPU"])


def _ceiling(kind: str) -> int:
    if stated := os.getenv(f"HYBRIDMT_MAX_{kind}S"):
        if not stated.isdecimal():
            raise UserError(f"HYBRIDMT_MAX_{kind}S is {stated!r}. Set it to a whole number.")
        return int(stated)
    path = Path(LAUNCHER_CONFIG).expanduser()
    config = (yaml.safe_load(path.read_bytes()) if path.exists() else None) or {}
    workers = config.get("max_workers", 0)
    return sum(
        int(node.get("resources", {}).get(kind, 0)) * min(node.get("max_workers", workers), workers)
        for node in config.get("available_node_types", {}).values()
    )


def nmt_memory(system: System) -> int:
    """Bytes for an NMT actor's models: the stored weights twice, as they are while loading."""
    files = system.manifest.files
    sizes = {name: size for name, (size, _) in files.items() if name.startswith("nmt/")}
    return 2 * sum(sizes.values()) + BERT_BYTES * any(name.endswith(BERT) for name in sizes)


def group_steps(pools: Sequence[str | None], *, gpu: bool) -> list[tuple[str | None, Span]]:
    """Join neighbouring steps of one pool. Steps of no pool join a neighbour on the CPU."""
    owners = list(pools)
    for order in (range(len(owners)), reversed(range(len(owners)))):
        neighbour = None
        for index in order:
            owners[index] = owners[index] or neighbour
            neighbour = None if gpu and owners[index] == "nmt" else owners[index]
    groups: list[tuple[str | None, Span]] = []
    start = 0
    for owner, members in groupby(owners):
        end = start + len(list(members))
        groups.append((owner, (start, end if end < len(owners) else None)))
        start = end
    return groups


def plan_pools(
    step_pools: Sequence[str | None],
    capacity: Capacity,
    device: str,
    shards: int,
    nmt_bytes: int = 0,
) -> list[Pool]:
    """Size the pools so that one actor of each always fits, and any one can fill the machine.

    Where cores are few or fixed, each CPU actor books only a share of one. The operating system
    then gives the cores to whichever pool has work. On a large autoscaling cluster an actor books
    a whole core, so that demand brings nodes. GPU actors book no CPU and never wait for one.
    """
    gpu = device == "gpu" or (device == "auto" and capacity.most_gpus > 0)
    groups = group_steps(step_pools, gpu=gpu)
    gpu_pools = sum(gpu and engine == "nmt" for engine, _ in groups)
    cpu_pools = len(groups) - gpu_pools
    # A cluster with no cores now and no known limit can only be one that scales from zero.
    cores = capacity.most_cpus or shards
    growing = cores > capacity.cpus
    whole_cores = growing and capacity.most_cpus >= ROOMY_CORES_PER_POOL * cpu_pools
    neural_pools = 0 if gpu else sum(engine == "nmt" for engine, _ in groups)
    affordable = int(capacity.memory / max(ACTOR_BYTES * cpu_pools + nmt_bytes * neural_pools, 1))
    pools = []
    for engine, span in groups:
        if gpu and engine == "nmt":
            most = min(shards, capacity.most_gpus or shards)
            initial = _between(capacity.gpus, most)
            pools.append(Pool(engine, span, 0, _share(gpu_pools), initial, most))
            continue
        most = min(shards, cores)
        if not growing:
            most = _between(affordable, most) if capacity.memory else most
        initial = _between(max(capacity.cpus // cpu_pools, min(capacity.cpus, 2)), most)
        pools.append(Pool(engine, span, 1 if whole_cores else _share(cpu_pools), 0, initial, most))
    return pools


def _share(pools: int) -> float:
    return math.floor(100 / pools) / 100


def _between(wanted: int, most: int) -> int:
    return max(1, min(wanted, most))
