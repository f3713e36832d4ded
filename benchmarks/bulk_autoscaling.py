"""A job on a cluster with no workers, under Ray's fake autoscaler: nodes must come, then go.

    python -m benchmarks.bulk_autoscaling --system SYSTEM [--rows 20000] [-- OPTIONS]

The GPU nodes' GPUs are logical only, so NMT's actors land there and then use the CPU.
"""

import argparse
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.bulk import check_output, distinct_sentences, write_input
from benchmarks.bulk_servers import Head
from hybridmt_ray import storage

OBJECT_STORE = 200 * 2**20
MOST_SECONDS_TO_SHRINK = 400


def fake_cluster(port: int) -> dict[str, Any]:
    def workers(most: int, **resources: int) -> dict[str, Any]:
        resources["object_store_memory"] = OBJECT_STORE
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    commands = ["initialization", "setup", "head_setup", "worker_setup"]
    commands += ["head_start_ray", "worker_start_ray"]
    return {
        "cluster_name": "fake",
        "max_workers": 3,
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 0.2,
        "provider": {
            "type": "fake_multinode",
            "gcs_address": f"127.0.0.1:{port}",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": workers(0, CPU=0),
            "smt": workers(2, CPU=1),
            "nmt": workers(1, CPU=0, GPU=1),
        },
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "file_mounts_sync_continuously": False,
        "rsync_exclude": [],
        "rsync_filter": [],
        **{f"{name}_commands": [] for name in commands},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", required=True, type=storage.absolute)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    head = Head()
    with (
        tempfile.TemporaryDirectory() as folder,
        head.running("--num-cpus=0", config=fake_cluster(head.port)),
    ):
        os.environ.update(head.environment)
        import ray

        ray.init(address=f"127.0.0.1:{head.port}", log_to_driver=False)
        input, output = Path(folder, "input.parquet"), Path(folder, "output")
        write_input(input, distinct_sentences(arguments.rows))
        options = ["--system", arguments.system, "--column", "text", *arguments.options]
        job = head.submit("translate", input, output, *options)
        started = last_seen_running = time.monotonic()
        history: list[tuple[Counter[str], bool]] = []
        while not history or history[-1] != (Counter(), False):
            nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
            workers = Counter(
                "gpu" if "GPU" in node else "cpu" for node in nodes if {"CPU", "GPU"} & set(node)
            )
            if running := job.poll() is None:
                last_seen_running = time.monotonic()
            if history[-1:] != [(workers, running)]:
                history.append((workers, running))
                state = "running" if running else "ended"
                print(f"{time.monotonic() - started:4.0f} s: job {state}, workers {dict(workers)}")
            assert time.monotonic() - last_seen_running < MOST_SECONDS_TO_SHRINK
            time.sleep(1)
        ray.shutdown()
        assert job.returncode == 0
        assert not history[0][0] and any(workers for workers, _ in history)
        check_output(input, output)
        print("Pools:", storage.read_json(output / "_summary.json")["pools"])


if __name__ == "__main__":
    main()
