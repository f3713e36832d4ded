"""What a BERT-fused or Vec-trans model reads beside its own tokens, laid out in its rows."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.bert import Bert
from hybridmt_ray.nmt.transformer import Reading
from hybridmt_ray.nmt.vector_map import VectorMap

_MAP = "vector-map.{}.safetensors"
_WIDTH_STEP = 8  # Few distinct sizes, because the CPU library generates code for each.


class Text(NamedTuple):
    lang: str
    text: str


class Fusion(NamedTuple):
    """The parts of a variant that training its Transformer leaves as they are."""

    bert: stored.Pinned
    maps: dict[str, VectorMap]
    """Vec-trans's, by source language."""

    def save(self, folder: Path) -> None:
        stored.write_bert(folder, self.bert)
        for lang, vector_map in self.maps.items():
            vector_map.save(folder / _MAP.format(lang))

    @classmethod
    def load(cls, folder: Path) -> "Fusion | None":
        if (bert := stored.read_bert(folder)) is None:
            return None
        paths = folder.glob(_MAP.format("*"))
        return cls(bert, {path.name.split(".")[1]: VectorMap.load(path) for path in paths})


class Reader:
    def __init__(self, fusion: Fusion, device: torch.device, cache: Path | None = None) -> None:
        self.bert = Bert(fusion.bert, device, cache)
        self.maps = {lang: vector_map.to(device) for lang, vector_map in fusion.maps.items()}

    @torch.no_grad()
    def read(self, rows: Sequence[Sequence[Text]], dtype: torch.dtype) -> Reading:
        """Texts lie side by side in each row. BERT sees each alone, and each only once."""
        numbers = {text: number for number, text in enumerate(dict.fromkeys(chain(*rows)))}
        found = self.bert([text for _, text in numbers])
        lengths, device = found.lengths.tolist(), found.vectors.device
        starts = np.cumsum(found.lengths) - found.lengths
        widest = max(sum(lengths[numbers[text]] for text in row) for row in rows)
        layout = np.zeros((3, len(rows), -(-widest // _WIDTH_STEP) * _WIDTH_STEP), np.int64)
        for index, row in enumerate(rows):
            used = 0
            for owner, number in enumerate(map(numbers.__getitem__, row), 1):
                part = layout[:, index, used : used + lengths[number]]
                part[0], part[1], part[2] = number, np.arange(lengths[number]), owner
                used += lengths[number]
        sentences, positions, owners = torch.from_numpy(layout).to(device)
        places = torch.from_numpy(starts).to(device)[sentences] + positions
        vectors = shifted = found.vectors[places].to(dtype)
        if self.maps:
            means = found.means()
            shifts = torch.zeros_like(means)
            for lang, vector_map in self.maps.items():
                own = [number for text, number in numbers.items() if text.lang == lang]
                shifts[own] = vector_map(means[own]) - means[own]
            shifted = vectors + shifts.to(dtype)[sentences]
        return Reading(vectors, shifted, positions, owners)
