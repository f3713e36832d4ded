import json
import os
from dataclasses import replace

import pytest
import ray
import torch
from safetensors.torch import load_file, save_file

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.pipelines import nmt_training
from tests.nmt import toy

TRAIN, DEV = toy.sentences(200, 0), toy.sentences(4, 1)


def test_two_workers_stay_in_step_and_resume_after_one_dies(ray_cluster, tmp_path, monkeypatch):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two cores")
    work = nmt_training._work

    def watched(*arguments):
        """Runs in each worker. The second worker dies once, after the first checkpoint."""
        from hybridmt_ray.nmt.trainer import Trainer

        run = Trainer.run

        def run_watched(trainer):
            with (tmp_path / f"starts.{trainer.rank}").open("a") as starts:
                starts.write(f"{len(trainer.progress.validations)} ")
            for progress in run(trainer):
                yield progress
                if trainer.rank == 1 and not (tmp_path / "died").exists():
                    (tmp_path / "died").touch()
                    os._exit(1)
            save_file(trainer.optimizer.state(), tmp_path / f"state.{trainer.rank}")

        Trainer.run = run_watched
        work(*arguments)

    monkeypatch.setattr(nmt_training, "_work", watched)
    plan = nmt_training.plan_courses
    monkeypatch.setattr(
        nmt_training, "plan_courses", lambda *given: [toy.validating(*plan(*given), 3)]
    )
    settings = replace(toy.SETTINGS, epochs=4, workers=2)
    folder, storage = tmp_path / "nmt", tmp_path / "checkpoints"
    task = nmt_training.Task(TRAIN, DEV, toy.LANGS, settings, 60, str(storage))
    summary = nmt_training.train_nmt(task, folder)

    assert [(tmp_path / f"starts.{rank}").read_text() for rank in (0, 1)] == ["0 1 "] * 2
    first, second = (load_file(tmp_path / f"state.{rank}") for rank in (0, 1))
    assert torch.equal(first["weights"], second["weights"])
    progress = json.loads(json.dumps(summary))["bilingual"]
    assert progress["finished"] and len(progress["validations"]) == 3
    assert progress["epochs"] == pytest.approx(4, abs=0.3)
    assert stored.directions(folder) == {toy.LANGS, toy.LANGS[::-1]}


def test_more_workers_than_cores_is_refused_instead_of_waiting(ray_cluster, tmp_path):
    settings = replace(toy.SETTINGS, workers=10_000)
    task = nmt_training.Task(TRAIN, DEV, toy.LANGS, settings, 1, str(tmp_path))
    with pytest.raises(UserError, match=r"nmt\.workers is 10000"):
        nmt_training.train_nmt(task, tmp_path)
