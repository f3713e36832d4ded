"""One real Ray and one small trained system, shared by every test that needs them."""

from pathlib import Path

import pytest

from hybridmt_ray.demo.grammar import generate

SIZES = {"train": 600, "dev": 40, "test": 30}


@pytest.fixture(scope="session")
def ray_cluster():
    from hybridmt_ray.pipelines.startup import ray_session

    with ray_session():
        yield


@pytest.fixture(scope="session")
def tiny_corpus(tmp_path_factory):
    """A folder with train, dev and test as line-aligned Vietnamese and Japanese."""
    folder = tmp_path_factory.mktemp("corpus")
    pairs = generate(sum(SIZES.values()), seed=1)
    for name, size in SIZES.items():
        for side, lang in enumerate(("vi", "ja")):
            lines = "".join(f"{pair[side]}\n" for pair in pairs[:size])
            (folder / f"{name}.{lang}").write_text(lines, encoding="utf-8")
        pairs = pairs[size:]
    return folder


@pytest.fixture(scope="session")
def stored_system():
    """A committed system with both engines, which `train` made from 800 synthetic pairs."""
    return Path(__file__).parent / "stored" / "format-1"


@pytest.fixture(scope="session")
def tiny_system(ray_cluster, tiny_corpus, tmp_path_factory):
    """The path of a system with both engines, trained through Ray."""
    from hybridmt_ray import train

    output = tmp_path_factory.mktemp("trained") / "system"
    train(tiny_corpus / "train", tiny_corpus / "dev", output, config="demo", nmt_minutes=0.3)
    return output
