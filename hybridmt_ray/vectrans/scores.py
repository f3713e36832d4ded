"""Each pair's score c, and which pairs are good enough to teach the map."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from hybridmt_ray.errors import UserError
from hybridmt_ray.language_tags import primary_language
from hybridmt_ray.nmt.bert import opening
from hybridmt_ray.nmt.devices import fast_dtype
from hybridmt_ray.nmt.settings import FEWEST_SCORED, VecTransSettings
from hybridmt_ray.nmt.stored import Pinned
from hybridmt_ray.vectrans.targets import cosines

_PARAPHRASE_LANGUAGES = (
    "ar bg ca cs da de el en es et fa fi fr gl gu he hi hr hu hy id it ja ka ko ku lt lv mk mn mr "
    "ms my nb nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)
"""Those that the paraphrase-multilingual models were distilled on."""

BEST_ALIGNED_SHARE = 1 / 3
_CPU_BATCH, _GPU_BATCH = 16, 256


def lacking(settings: VecTransSettings, langs: tuple[str, str]) -> list[str]:
    """The corpus's languages that SBERT does not know."""
    if settings.sbert_lacks is not None:
        if strangers := set(settings.sbert_lacks) - set(langs):
            raise UserError(
                f"nmt.vec_trans.sbert_lacks names {min(strangers)}. Use one of {langs}."
            )
        return [lang for lang in langs if lang in settings.sbert_lacks]
    if "paraphrase-multilingual" not in settings.sbert:
        return []
    return [lang for lang in langs if primary_language(lang) not in _PARAPHRASE_LANGUAGES.split()]


class Sbert:
    """Scores groups of texts: the mean cosine between the first and each of the others."""

    def __init__(self, pinned: Pinned, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        with opening(pinned.name, "nmt.vec_trans.sbert"):
            self.model = SentenceTransformer(
                pinned.name, revision=pinned.hub_revision, device=device, trust_remote_code=False
            )
        self.model.to(fast_dtype(torch.device(device)))

    def __call__(self, groups: Sequence[Sequence[str]]) -> NDArray[np.float32]:
        """One language at a time, since the library sorts its batches by characters."""
        firsts = self._vectors([group[0] for group in groups])
        totals = np.zeros(len(groups), np.float32)
        for place in range(1, max(map(len, groups))):
            rows = [row for row, group in enumerate(groups) if place < len(group)]
            totals[rows] += cosines(firsts[rows], self._vectors([groups[r][place] for r in rows]))
        totals /= [len(group) - 1 for group in groups]
        return totals

    def _vectors(self, texts: list[str]) -> NDArray[np.float32]:
        size = _CPU_BATCH if self.model.device.type == "cpu" else _GPU_BATCH
        encoded = self.model.encode(texts, batch_size=size, convert_to_tensor=True)
        return encoded.float().cpu().numpy()


def lexical_scores(pairs: Sequence[tuple[str, str]], langs: tuple[str, str]) -> NDArray[np.float32]:
    """How well each word of a pair is explained by its likeliest partner, on average.

    One link is taken off every count, so that a rare word cannot vouch for its own pair.
    """
    from hybridmt_ray.smt.alignment import align_sentences
    from hybridmt_ray.text.words import split_words

    sides = []
    for side, lang in enumerate(map(primary_language, langs)):
        numbers: dict[str, int] = {}
        split = (split_words(pair[side].lower(), lang) for pair in pairs)
        sides.append([[numbers.setdefault(w, len(numbers)) for w in words] for words in split])
    source, target, links = align_sentences(sides[0], sides[1])
    if not len(links):
        return np.zeros(len(pairs), np.float32)
    totals = np.bincount(source, links)[source] * np.bincount(target, links)[target]
    keys, strengths = source << 32 | target, (links - 1) / np.sqrt(totals)
    scores = np.zeros(len(pairs), np.float32)
    for number, (one, other) in enumerate(zip(*sides, strict=True)):
        if one and other:
            asked = np.array(one)[:, None] << 32 | np.array(other)
            places = np.minimum(np.searchsorted(keys, asked), len(keys) - 1)
            table = np.where(keys[places] == asked, strengths[places], 0)
            scores[number] = min(table.max(0).mean(), table.max(1).mean())
    return scores


def best_aligned(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    if len(scores) < FEWEST_SCORED:
        raise UserError(
            f"Vec-trans needs {FEWEST_SCORED} pairs, and the corpus has {len(scores)}. "
            "Add pairs, or leave vec-trans out of nmt.variants."
        )
    count = max(FEWEST_SCORED, int(len(scores) * BEST_ALIGNED_SHARE))
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def above(scores: NDArray[np.float32], threshold: float) -> NDArray[np.intp]:
    kept = np.flatnonzero(scores > threshold)
    if len(kept) < FEWEST_SCORED:
        names = ("lowest", "quarter", "median", "three quarters", "nine tenths", "highest")
        values = np.quantile(scores, [0, 0.25, 0.5, 0.75, 0.9, 1])
        spread = ", ".join(f"{name} {value:.3f}" for name, value in zip(names, values, strict=True))
        remedy = "Add pairs, or leave vec-trans out of nmt.variants"
        if len(scores) >= FEWEST_SCORED:
            enough = np.floor(np.sort(scores)[-FEWEST_SCORED] * 1000 - 0.01) / 1000
            remedy = f"Lower it to {enough:.3f} or less, or check the corpus's alignment"
        raise UserError(
            f"nmt.vec_trans.threshold {threshold} keeps {len(kept)} of {len(scores):,} pairs, and "
            f"Vec-trans needs {FEWEST_SCORED}. The scores: {spread}. {remedy}."
        )
    return kept
