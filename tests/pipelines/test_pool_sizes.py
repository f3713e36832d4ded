from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray import System
from hybridmt_ray.pipelines import pool_sizes
from hybridmt_ray.pipelines.pool_sizes import (
    Capacity,
    cluster_capacity,
    group_steps,
    nmt_memory,
    plan_pools,
)

ROOT = Path(__file__).parents[2]
STEPS = [None, "nmt", "nmt", "smt", None, "nmt", None, None]
MEMORY = 2**40


def test_text_steps_join_a_neighbour_on_the_cpu():
    assert group_steps(STEPS, gpu=False) == [("nmt", (0, 3)), ("smt", (3, 5)), ("nmt", (5, None))]
    assert group_steps([None, "nmt", None, "smt", "nmt", None], gpu=True) == [
        (None, (0, 1)),
        ("nmt", (1, 2)),
        ("smt", (2, 4)),
        ("nmt", (4, 5)),
        (None, (5, None)),
    ]


def test_on_two_cores_every_pool_can_use_both():
    pools = plan_pools(STEPS, Capacity(2, 0, MEMORY, 2, 0), "auto", 100)
    assert [(pool.initial, pool.most, pool.cpus) for pool in pools] == [(2, 2, 0.33)] * 3


def test_large_models_get_only_the_actors_that_memory_holds(stored_system):
    small = System.load(stored_system)
    files = {**small.manifest.files, "nmt/forward/bert.json": [90, 0]}
    fused = System(stored_system, replace(small.manifest, files=files))
    machine = Capacity(16, 0, 12 * 2**30, 16, 0)
    most = [
        plan_pools([None, "nmt", None], machine, "auto", 100, nmt_memory(system))[0].most
        for system in (small, fused)
    ]
    assert most == [16, 6]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([None, "smt", "nmt"]), min_size=1, max_size=9),
    st.integers(1, 200),
    st.integers(0, 8),
    st.integers(1, 500),
)
def test_the_pools_cover_the_steps_and_fit_a_fixed_cluster(steps, cpus, gpus, shards):
    pools = plan_pools(steps, Capacity(cpus, gpus, MEMORY, cpus, gpus), "auto", shards)
    assert [step for pool in pools for step in steps[slice(*pool.span)]] == steps
    assert all({*steps[slice(*pool.span)]} <= {pool.engine, None} for pool in pools)
    assert sum(pool.most * pool.cpus for pool in pools) <= cpus + 1e-6
    assert sum(pool.most * pool.gpus for pool in pools) <= gpus + 1e-6
    assert all(1 <= pool.initial <= pool.most <= shards for pool in pools)
    assert all(bool(pool.gpus) == (gpus > 0 and pool.engine == "nmt") for pool in pools)


def test_gpus_are_asked_for_before_any_node_is_up(monkeypatch):
    monkeypatch.setattr(pool_sizes, "LAUNCHER_CONFIG", str(ROOT / "cluster.yaml"))
    capacity = cluster_capacity({}, may_grow=True)
    pools = plan_pools([None, "smt", "nmt"], capacity, "auto", 10_000)
    assert [(pool.cpus, pool.gpus, pool.most) for pool in pools] == [(1, 0, 272), (0, 1, 8)]
    assert not any(pool.gpus for pool in plan_pools(STEPS, capacity, "cpu", 10_000))
    assert cluster_capacity({"CPU": 2}, may_grow=False).most_gpus == 0


def test_the_kuberay_example_states_its_own_limits(monkeypatch):
    spec = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())["spec"]
    for name, value in yaml.safe_load(spec["runtimeEnvYAML"])["env_vars"].items():
        monkeypatch.setenv(name, value)
    smt, nmt = spec["rayClusterSpec"]["workerGroupSpecs"]
    cores = int(smt["template"]["spec"]["containers"][0]["resources"]["limits"]["cpu"])
    capacity = cluster_capacity({}, may_grow=True)
    assert capacity.most_cpus == cores * smt["maxReplicas"]
    assert capacity.most_gpus == nmt["maxReplicas"]


@pytest.fixture
def launcher_config():
    from ray.autoscaler._private.util import prepare_config

    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_cluster_yaml_passes_rays_schema_and_overrides_its_unsafe_defaults(launcher_config):
    import ray
    from ray.autoscaler._private.util import validate_config

    validate_config(launcher_config)
    text = yaml.safe_dump(launcher_config, width=1000)
    assert "0.0.0.0" not in text and "latest" not in text
    assert "--dashboard-host=127.0.0.1" in text
    assert f"rayproject/ray:{ray.__version__}-" in text
    assert f"ray=={ray.__version__}\n" in (ROOT / "deploy" / "constraints.txt").read_text()
    for name, node in launcher_config["available_node_types"].items():
        assert node.get("min_workers", 0) == 0
        assert ("InstanceMarketOptions" in node["node_config"]) == (name != "head")
