"""Each twin against its reference. Without a GPU, Triton's run under its interpreter."""

import pytest
import torch

from hybridmt_ray.nmt import kernels
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.numba_kernels import NUMBA
from hybridmt_ray.nmt.stored import Direction
from tests.nmt import toy


@pytest.fixture(params=["numba", "triton"])
def twin(request):
    """The kernels, and the device that they run on."""
    if request.param == "numba":
        return NUMBA, "cpu"
    pytest.importorskip("triton")
    from hybridmt_ray.nmt.triton_kernels import TRITON

    return TRITON, "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(("beam", "steps", "width"), [(1, 1, 16), (3, 5, 12), (4, 37, 64)])
def test_ancestor_attention_equals_attention_over_a_reordered_cache(twin, beam, steps, width):
    twins, device = twin
    torch.manual_seed(0)
    queries = torch.randn(2, beam, 3, 2, width, device=device)[:, :, 0].transpose(1, 2)
    cache = torch.randn(2, 3, 2, (steps + 2) * beam, width, device=device)
    keys, values = cache[:, :2]
    ancestors = torch.randint(beam, (2, beam, steps + 2), device=device).short()[:, :, :steps]
    expected = torch.empty_like(queries)
    for row in range(2):
        for slot in range(beam):
            own = torch.arange(steps, device=device) * beam + ancestors[row, slot]
            weights = (keys[row, :, own] @ queries[row, :, slot, :, None] / width**0.5).softmax(1)
            expected[row, :, slot] = (weights * values[row, :, own]).sum(1)
    for chosen in (kernels.REFERENCE, twins):
        mixed = chosen.attend_to_ancestors(queries, keys, values, ancestors)
        torch.testing.assert_close(mixed, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("pieces", "count"), [(50, 2), (2048, 6), (4100, 8)])
def test_best_tokens_equals_its_reference(twin, pieces, count):
    twins, device = twin
    torch.manual_seed(0)
    logits = 4 * torch.randn(3, pieces, device=device)
    logits[0, -1] = 30
    barred = torch.zeros(pieces, device=device)
    barred[logits[1].argmax()] = float("-inf")
    expected = kernels.best_tokens(logits, barred, count)
    scores, tokens = twins.best_tokens(logits, barred, count)
    scores, order = scores.sort(descending=True)
    torch.testing.assert_close(scores, expected[0], atol=1e-4, rtol=1e-4)
    assert torch.equal(tokens.gather(1, order), expected[1])


def test_numba_reads_bfloat16():
    torch.manual_seed(0)
    queries, keys, values = (torch.randn(2, 2, n, 24).bfloat16() for n in (3, 15, 15))
    ancestors = torch.randint(3, (2, 3, 4)).short()
    exact = kernels.attend_to_ancestors(queries.float(), keys.float(), values.float(), ancestors)
    mixed = NUMBA.attend_to_ancestors(queries, keys, values, ancestors)
    torch.testing.assert_close(mixed, exact.bfloat16())

    logits = (40 * torch.randn(5, 300) - 200).bfloat16()
    barred = torch.zeros(300).bfloat16().index_fill(0, logits.argmax(1), float("-inf"))
    exact, _ = kernels.best_tokens(logits.float(), barred.float(), 4)
    torch.testing.assert_close(NUMBA.best_tokens(logits, barred, 4)[0], exact)


def test_the_search_finds_the_same_with_either_kernels(twin, vocabulary):
    twins, device = twin
    network = Network(toy.random_model(vocabulary).to(device), vocabulary)
    direction = Direction("en", "ja", "model", length_limit=0)
    sources = vocabulary.encode_sources(["the gear", "the shaft turns the cover"], None)
    network.kernels = kernels.REFERENCE
    expected = network.search(direction, sources, 2, 2)
    network.kernels = twins
    for ours, theirs in zip(network.search(direction, sources, 2, 2), expected, strict=True):
        assert ours == [(tokens, pytest.approx(score, abs=1e-4)) for tokens, score in theirs]
