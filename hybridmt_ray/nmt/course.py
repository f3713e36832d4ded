"""Everything that the workers need to train one model, made ready before they start."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.feeding import ROW_WIDTHS, Lesson
from hybridmt_ray.nmt.recipe import Hardware, Recipe, choose_recipe, choose_shape
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.shape import Shape
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.transformer import Transformer
from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.text.subwords import learn_subwords

Pairs = Sequence[tuple[str, str]]


class Course(NamedTuple):
    """``directions``, ``train`` and ``dev`` run in parallel."""

    directions: list[Direction]
    train: list[Lesson]
    dev: list[Lesson]
    vocabulary: Vocabulary
    shape: Shape
    weights: dict[str, Tensor] | None
    """To start from, instead of random ones."""
    recipe: Recipe

    @property
    def name(self) -> str:
        return self.directions[0].model

    def first_model(self) -> Transformer:
        torch.manual_seed(self.recipe.seed)
        model = Transformer(self.shape)
        if self.weights:
            model.load_state_dict(self.weights)
        return model


def spread(pairs: Pairs, most: int) -> Pairs:
    """An even sample."""
    return pairs if len(pairs) <= most else [pairs[n * len(pairs) // most] for n in range(most)]


def lesson_for(direction: Direction, pairs: Pairs, langs: tuple[str, str]) -> Lesson:
    side = langs.index(direction.source)
    return Lesson([pair[side] for pair in pairs], [pair[1 - side] for pair in pairs], direction.tag)


def _corpus_tokens(lessons: Sequence[Lesson], pairs: int, vocabulary: Vocabulary) -> float:
    """Estimated from a sample."""
    total = 0.0
    for sources, targets, tag in lessons:
        encoded = (vocabulary.encode_sources(sources, tag), vocabulary.target.encode(targets))
        lengths = [max(map(len, pair)) for pair in zip(*encoded, strict=True)]
        if min(lengths) > ROW_WIDTHS[-1]:
            raise UserError(
                f"The training pairs are over {ROW_WIDTHS[-1]} subwords long. "
                "Split the corpus into sentences."
            )
        total += sum(lengths) * pairs / len(lengths)
    return total


def _learn_pieces(
    train: Pairs, langs: tuple[str, str], settings: NmtSettings, pieces: int
) -> list[bytes]:
    """One joint SentencePiece model, or one for each language."""
    sides = [[(pair[side], lang) for pair in train] for side, lang in enumerate(langs)]
    return [
        learn_subwords(texts, pieces, settings.within_words)
        for texts in ([sides[0] + sides[1]] if settings.bilingual else sides)
    ]


def plan_courses(
    train: Pairs,
    dev: Pairs,
    langs: tuple[str, str],
    settings: NmtSettings,
    minutes: float,
    hardware: Hardware,
    imported: Path | None = None,
) -> list[Course]:
    """One course for a bilingual model, else one per direction. They share the minutes equally."""

    def course(
        directions: list[Direction],
        vocabulary: Vocabulary,
        shape: Shape,
        weights: dict[str, Tensor] | None,
    ) -> Course:
        def lessons(pairs: Pairs) -> list[Lesson]:
            return [lesson_for(direction, pairs, langs) for direction in directions]

        tokens = _corpus_tokens(lessons(spread(train, 1000)), len(train), vocabulary)
        recipe = choose_recipe(settings, shape, tokens, seconds, hardware, bool(imported))
        # Validation should take a few hundredths of the time.
        rows = 1000 if hardware.gpu else int(min(max(seconds * hardware.workers / 5, 32), 1000))
        return Course(
            directions,
            lessons(train),
            lessons(spread(dev, rows)),
            vocabulary,
            shape,
            weights,
            recipe,
        )

    if imported:
        served: dict[str, list[Direction]] = {}
        for direction in stored.read_directions(imported):
            if direction.kind != "transformer":
                raise UserError(
                    "Only Marian (OPUS-MT) models can be fine-tuned. "
                    "Leave out --nmt-minutes to use this model as it is."
                )
            served.setdefault(direction.model, []).append(direction)
        seconds = 60 * minutes / len(served)
        models = {name: Transformer.load(imported / name) for name in served}
        return [
            course(served[name], Vocabulary.load(imported / name), model.shape, model.state_dict())
            for name, model in models.items()
        ]

    seconds = 60 * minutes / (1 if settings.bilingual else 2)
    wished = choose_shape(settings, len(train), seconds, hardware)
    subwords = _learn_pieces(train, langs, settings, wished.target_pieces)
    source, target = langs
    if settings.bilingual:
        tags = [f">>{target}<<", f">>{source}<<"]
        both = [
            Direction(source, target, "bilingual", tag=tags[0]),
            Direction(target, source, "bilingual", tag=tags[1]),
        ]
        plans = [(both, Vocabulary.around(subwords, tags))]
    else:
        plans = [
            ([Direction(source, target, "forward")], Vocabulary.around(subwords)),
            ([Direction(target, source, "backward")], Vocabulary.around(subwords[::-1])),
        ]
    courses = []
    for directions, vocabulary in plans:
        read, written = len(vocabulary.source.pieces), len(vocabulary.target.pieces)
        shape = replace(wished, source_pieces=read, target_pieces=written)
        courses.append(course(directions, vocabulary, shape, None))
    return courses
