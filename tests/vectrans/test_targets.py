import numpy as np
import pytest

from hybridmt_ray.vectrans.targets import by_coordinate, cosines, lengths, target_vectors


def draw(seed, width, rows=200):
    random = np.random.default_rng(seed)
    return *random.normal(size=(2, rows, width)), random.uniform(0.05, 0.99, rows)


@pytest.mark.parametrize("width", [2, 5, 768])
def test_rotation_always_gives_the_cosine_and_keeps_the_length_and_the_plane(width):
    source, target, score = draw(width, width)
    moved, solved = target_vectors("rotation", source, target, score)
    assert solved == 1
    np.testing.assert_allclose(cosines(moved, target), score, atol=1e-5)
    np.testing.assert_allclose(lengths(moved), lengths(source), rtol=1e-5)
    assert np.linalg.matrix_rank(np.stack([source, target, moved], 1), tol=1e-4).max() == 2


@pytest.mark.parametrize("width", [2, 3, 6])
def test_a_coordinate_agrees_with_a_scan_of_every_value(width):
    source, target, score = draw(width, width, 60)
    moved = by_coordinate(source, target, score)
    assert ((moved != source).sum(1) == 1).all()
    changes = np.sinh(np.linspace(-7, 7, 4001))
    with_root = 0
    for one, other, wanted, ours in zip(source, target, score, moved, strict=True):
        tried = one + changes[None, :, None] * np.eye(width)[:, None]
        misses = cosines(tried, other) - wanted
        crossings = (misses[:, 1:] * misses[:, :-1] < 0).any(0)
        if crossings.any():
            with_root += 1
            assert cosines(ours, other) == pytest.approx(wanted, abs=1e-8)
            least = np.abs(changes[1:][crossings]).min()
            assert np.abs(ours - one).max() == pytest.approx(least, rel=0.01, abs=0.01)
        else:
            assert abs(cosines(ours, other) - wanted) <= np.abs(misses).min() + 2e-3
    assert with_root
    assert with_root / 60 <= target_vectors("coordinate", source, target, score)[1]


def test_one_coordinate_of_many_cannot_get_far():
    source, target, _ = draw(0, 768, 20)
    moved, solved = target_vectors("coordinate", source, target, np.full(20, 0.9))
    assert solved == 0
    assert (cosines(moved, target) > cosines(source, target)).all()


@pytest.mark.parametrize("method", ["rotation", "coordinate"])
def test_identical_sides_give_finite_vectors(method):
    source, _, _ = draw(0, 8, 3)
    moved, _ = target_vectors(method, source, source, np.array([1.0000001, 1, 0.9]))
    assert (cosines(moved, source) > 0.89).all()
