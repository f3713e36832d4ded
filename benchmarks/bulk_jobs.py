"""All three verbs through `ray job submit`, with every file in an S3 store on loopback.

    python -m benchmarks.bulk_jobs --corpus FOLDER [--languages vi ja] [-- TRAIN OPTIONS]

FOLDER holds train, dev and test as line-aligned text. Training is killed once its first stage is
stored, and must keep that stage when it is submitted again. Needs SeaweedFS's `weed` on PATH.
"""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.bulk_servers import Head, S3Server, kill, processes_with, wait_for
from hybridmt_ray import storage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path)
    parser.add_argument("--languages", nargs=2, default=["vi", "ja"])
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    source, target = arguments.languages
    with ExitStack() as stack:
        store = S3Server(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        os.environ.update(store.environment)
        stack.callback(store.stop)
        store.start()
        data, system, output, report = (
            storage.join(store.bucket, name) for name in ("data", "system", "out.txt", "report")
        )
        storage.upload_folder(arguments.corpus, data)
        head = Head()
        stack.enter_context(head.running())

        training = ["--train", f"{data}/train", "--dev", f"{data}/dev", "--output", system]
        training += ["--source-lang", source, "--target-lang", target, *arguments.options]
        job = head.submit("train", *training)
        markers = [f"{system}.partial/{stage}.json" for stage in ("nmt", "smt")]
        wait_for(lambda: job.poll() or any(map(storage.exists, markers)), "a stage", 24 * 3600)
        kill(processes_with("train.py", head.pid))
        assert job.wait() != 0 and not storage.exists(system)
        stage = next(Path(marker).stem for marker in markers if storage.exists(marker))
        stored = [file.name for file in storage.list_files(f"{system}.partial")]
        print(f"Killed after {stage}, with {len(stored)} files in the store", flush=True)
        assert f"{stage}: kept from the interrupted run" in head.run("train", *training)
        assert not storage.list_files(f"{system}.partial")

        head.run("translate", f"{data}/test.{source}", output, "--system", system)
        lines = [storage.read_bytes(at).count(b"\n") for at in (f"{data}/test.{source}", output)]
        assert lines[0] == lines[1]
        head.run("evaluate", "--system", system, "--test", f"{data}/test", "--output", report)
        assert storage.exists(f"{report}/report.html")
        print("BLEU:", storage.read_json(f"{report}/metrics.json")["bleu"])


if __name__ == "__main__":
    main()
