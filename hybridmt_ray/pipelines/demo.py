"""The demo: all three verbs on a synthetic corpus, with nothing to download."""

import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hybridmt_ray.demo.grammar import generate
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines.evaluate import evaluate
from hybridmt_ray.pipelines.startup import ray_session
from hybridmt_ray.pipelines.train import train
from hybridmt_ray.pipelines.translate import translate
from hybridmt_ray.report.evaluation import Evaluation

logger = logging.getLogger(__name__)

SIZES = {"train": 2000, "dev": 100, "test": 100}
SAMPLES = 4


def run_demo(output: Path | None) -> tuple[list[tuple[str, str, str]], Evaluation]:
    """Give some (source, translation, engine) samples, and the scores of the test set."""
    if output is not None and output.exists() and (output.is_file() or any(output.iterdir())):
        raise UserError(f"{output} already exists. Choose another --output, or remove it first.")
    with ExitStack() as stack:
        folder = output or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        logger.info("Training on %d synthetic pairs. This takes a few minutes.", SIZES["train"])
        corpus = _write_corpus(folder)
        system, translated = folder / "system", folder / "translated.parquet"
        with ray_session():
            train(corpus["train"], corpus["dev"], system, config="demo")
            logger.info("%s", translate(corpus["test"], translated, system, reference_column="ja"))
        rows = pq.read_table(translated).slice(0, SAMPLES).to_pylist()
        evaluation = evaluate(system, corpus["test"], folder / "evaluation")
    return [(row["vi"], row["translation"], row["engine"]) for row in rows], evaluation


def _write_corpus(folder: Path) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    pairs = [{"vi": vi, "ja": ja} for vi, ja in generate(sum(SIZES.values()), seed=0)]
    paths = {name: folder / f"{name}.parquet" for name in SIZES}
    for name, size in SIZES.items():
        pq.write_table(pa.Table.from_pylist(pairs[:size]), paths[name])
        del pairs[:size]
    return paths
