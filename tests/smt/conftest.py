"""A small SMT system, trained once on the demo grammar."""

import pytest

from hybridmt_ray.demo.grammar import generate
from hybridmt_ray.smt.engine import SmtEngine
from hybridmt_ray.smt.settings import SmtSettings
from hybridmt_ray.smt.training import train_smt
from hybridmt_ray.text.normalize import normalize


@pytest.fixture(scope="session")
def smt_pairs():
    pairs = [(normalize(vi, "vi"), normalize(ja, "ja")) for vi, ja in generate(680, seed=2)]
    return {"train": pairs[:600], "dev": pairs[600:630], "test": pairs[630:]}


@pytest.fixture(scope="session")
def smt_folder(smt_pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smt")
    settings = SmtSettings(tuning_rounds=2)
    train_smt(smt_pairs["train"], smt_pairs["dev"], ("vi", "ja"), folder, settings)
    return folder


@pytest.fixture(scope="session")
def forward(smt_folder):
    return SmtEngine.load(smt_folder, "vi", "ja")


@pytest.fixture(scope="session")
def backward(smt_folder):
    return SmtEngine.load(smt_folder, "ja", "vi")
