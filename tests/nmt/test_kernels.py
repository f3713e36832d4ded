"""On a machine without a GPU these run under Triton's interpreter."""

import pytest
import torch

from hybridmt_ray.nmt import kernels
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.stored import Direction
from tests.nmt import toy

pytest.importorskip("triton")
from hybridmt_ray.nmt.triton_kernels import TRITON

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize(("beam", "steps", "width"), [(1, 1, 16), (3, 5, 12), (4, 37, 64)])
def test_ancestor_attention_equals_attention_over_a_reordered_cache(beam, steps, width):
    torch.manual_seed(0)
    queries = torch.randn(2, beam, 3, 2, width, device=DEVICE)[:, :, 0].transpose(1, 2)
    cache = torch.randn(2, 3, 2, (steps + 2) * beam, width, device=DEVICE)
    keys, values = cache[:, :2, :, : steps * beam]
    ancestors = torch.randint(beam, (2, beam, steps + 2), device=DEVICE).short()[:, :, :steps]
    expected = torch.empty_like(queries)
    for row in range(2):
        for slot in range(beam):
            own = torch.arange(steps, device=DEVICE) * beam + ancestors[row, slot]
            weights = (keys[row, :, own] @ queries[row, :, slot, :, None] / width**0.5).softmax(1)
            expected[row, :, slot] = (weights * values[row, :, own]).sum(1)
    for chosen in (kernels.REFERENCE, TRITON):
        mixed = chosen.attend_to_ancestors(queries, keys, values, ancestors)
        torch.testing.assert_close(mixed, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("pieces", "count"), [(50, 2), (2048, 6), (4100, 8)])
def test_best_tokens_equals_its_reference(pieces, count):
    torch.manual_seed(0)
    logits = 4 * torch.randn(3, pieces, device=DEVICE)
    logits[0, -1] = 30
    barred = torch.zeros(pieces, device=DEVICE)
    barred[logits[1].argmax()] = float("-inf")
    expected = kernels.best_tokens(logits, barred, count)
    scores, tokens = TRITON.best_tokens(logits, barred, count)
    scores, order = scores.sort(descending=True)
    torch.testing.assert_close(scores, expected[0], atol=1e-4, rtol=1e-4)
    assert torch.equal(tokens.gather(1, order), expected[1])


def test_the_search_finds_the_same_with_either_kernels(vocabulary):
    network = Network(toy.random_model(vocabulary).to(DEVICE), vocabulary)
    direction = Direction("en", "ja", "model", length_limit=0)
    sources = vocabulary.encode_sources(["the gear", "the shaft turns the cover"], None)
    expected = network.search(direction, sources, 2, 2)
    network.kernels = TRITON
    for ours, theirs in zip(network.search(direction, sources, 2, 2), expected, strict=True):
        assert ours == [(tokens, pytest.approx(score, abs=1e-4)) for tokens, score in theirs]
