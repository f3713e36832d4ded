"""Whether synthetic pairs help NMT on a small corpus, at equal CPU seconds, on all of dev.

    python -m benchmarks.nmt_synthetic data/odoo vi ja [--pairs 4000] [--seconds 150]

An even sample of train is the corpus, and our SMT is trained on it. As a teacher it translates the
corpus's sources again. For back-translation it translates as many other sentences of each language.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.nmt_inputs import read_part
from hybridmt_ray.nmt import trainer as training
from hybridmt_ray.nmt.course import plan_courses
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.recipe import Hardware
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.smt.settings import SmtSettings
from hybridmt_ray.smt.training import train_smt
from hybridmt_ray.text.segment import Segment

CPU = torch.device("cpu")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "source", "target"):
        parser.add_argument(name)
    parser.add_argument("--pairs", type=int, default=4000)
    parser.add_argument("--seconds", type=float, default=150)
    arguments = parser.parse_args()
    langs = (arguments.source, arguments.target)
    sample = read_part(arguments.corpus, "train", langs, 3 * arguments.pairs)
    train, dev = sample[::3], read_part(arguments.corpus, "dev", langs)
    unpaired = [[pair[side] for pair in sample[side + 1 :: 3]] for side in (0, 1)]

    with tempfile.TemporaryDirectory() as scratch:
        train_smt(train, dev, langs, Path(scratch), SmtSettings(tuning_rounds=0))

        def translated(texts, side):
            engine = SmtEngine.load(Path(scratch), langs[side], langs[1 - side], "fast")
            return [found[0].text for found in engine.translate(list(map(Segment, texts)))]

        sides = [list(side) for side in zip(*train, strict=True)]
        extras = {
            "nothing": [([], [])] * 2,
            "SMT as teacher": [(sides[side], translated(sides[side], side)) for side in (0, 1)],
            "joined pairs": [([], [])] * 2,
            "back-translation": [
                (translated(unpaired[side], side), unpaired[side]) for side in (1, 0)
            ],
        }

    torch.set_num_threads(1)
    training.monotonic = time.process_time
    hardware = Hardware(bfloat16=fast_dtype(CPU) == torch.bfloat16)
    (course,) = plan_courses(train, dev, langs, NmtSettings(), arguments.seconds / 60, hardware)
    whole_dev = [
        lesson._replace(
            sources=[pair[side] for pair in dev], targets=[pair[1 - side] for pair in dev]
        )
        for side, lesson in enumerate(course.dev)
    ]
    for name, added in extras.items():
        lessons = [
            lesson._replace(
                sources=[*lesson.sources, *sources], targets=[*lesson.targets, *targets]
            )
            for lesson, (sources, targets) in zip(course.train, added, strict=True)
        ]
        recipe = course.recipe._replace(validations=1, joining=0.5 * (name == "joined pairs"))
        (progress,) = training.Trainer(
            course._replace(train=lessons, dev=whole_dev, recipe=recipe), CPU
        ).run()
        there, back = progress.validations[0]["bleu"]
        print(
            f"{name:18}{progress.epochs:5.1f} epochs, dev BLEU {there:.2f} and {back:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
