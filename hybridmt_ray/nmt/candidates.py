"""From what a search found to what an engine returns. Needs no torch."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hybridmt_ray.engine import Candidate, Scores
from hybridmt_ray.nmt.vocabulary import Pieces, Tokens

BEAMS = {"fast": 2, "default": 4, "best": 6}
STRICT_BEAMS = {"fast": 4, "default": 6, "best": 8}

Found = list[tuple[Tokens, float]]
"""A sentence's translations, best first: tokens, and log-probability normalised for length."""


def named_scores(rows: ArrayLike) -> Scores:
    """From each pair's log-probability, count of tokens with the end token, and worst token."""
    columns = np.asarray(rows, np.float32).reshape(-1, 3).T
    return dict(zip(("log_probability", "tokens", "least"), columns, strict=True))


def distinct(candidates: Iterable[Candidate], n: int) -> list[Candidate]:
    """The first ``n`` different texts, since different tokens may spell the same one."""
    first: dict[str, Candidate] = {}
    for candidate in candidates:
        first.setdefault(candidate.text, candidate)
    written = [candidate for candidate in first.values() if candidate.text]
    return (written or list(first.values()))[:n]


def spelled(found: Iterable[Found], pieces: Pieces, n: int) -> list[list[Candidate]]:
    return [
        distinct((Candidate(pieces.decode(tokens), score) for tokens, score in sentence), n)
        for sentence in found
    ]
