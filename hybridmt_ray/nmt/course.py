"""Everything that the workers need to train one model, made ready before they start."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from hybridmt_ray.corpus.cleaning import Pairs
from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.feeding import ROW_WIDTHS, Lesson
from hybridmt_ray.nmt.fusion import Fusion
from hybridmt_ray.nmt.recipe import (
    Hardware,
    Recipe,
    Start,
    affordable_tokens,
    choose_recipe,
    choose_shape,
)
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.nmt.shape import Shape, Shifted
from hybridmt_ray.nmt.stored import Direction
from hybridmt_ray.nmt.transformer import Transformer
from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.text.subwords import learn_subwords

logger = logging.getLogger(__name__)

_FEWEST_EPOCHS_FOR_SYNTHETIC = 10


class WarmStart(NamedTuple):
    """A folder of plain models, and what to add to them."""

    folder: Path
    origin: Start = "imported"
    fusion: Fusion | None = None
    bert_width: int = 0
    shifted: Shifted | None = None

    def identity(self) -> object:
        """Changes with anything that a checkpoint builds on."""
        weights = [stored.content_digest(self.folder / name) for name in plain_models(self.folder)]
        if self.fusion is None:
            return weights
        maps = [each.output.bias.tolist() for each in self.fusion.maps.values()]
        return weights, self.fusion.bert, maps, self.shifted


class Course(NamedTuple):
    """``directions``, ``train`` and ``dev`` run in parallel."""

    directions: list[Direction]
    train: list[Lesson]
    dev: list[Lesson]
    vocabulary: Vocabulary
    shape: Shape
    weights: dict[str, Tensor] | None
    """To start from, instead of random ones. Those that read BERT are always new."""
    recipe: Recipe
    fusion: Fusion | None = None

    @property
    def name(self) -> str:
        return self.directions[0].model

    def first_model(self) -> Transformer:
        torch.manual_seed(self.recipe.seed)
        model = Transformer(self.shape)
        if self.weights:
            model.load_state_dict(model.state_dict() | self.weights)
            if self.shape.bert_width and not self.recipe.drop_net:
                model.mute_bert()
        return model


def lesson_for(direction: Direction, pairs: Pairs, langs: tuple[str, str]) -> Lesson:
    side = langs.index(direction.source)
    sources, targets = ([pair[index] for pair in pairs] for index in (side, 1 - side))
    return Lesson(sources, targets, direction.tag, direction.source)


def _corpus_tokens(lessons: Sequence[Lesson], pairs: int, vocabulary: Vocabulary) -> float:
    """Estimated from a sample."""
    total = 0.0
    for sources, targets, tag, _ in lessons:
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
    models = []
    for texts in [sides[0] + sides[1]] if settings.bilingual else sides:
        # SentencePiece considers only strings that go on in several ways, so it would never make
        # a piece of a word that a space always follows: most syllables of Vietnamese.
        words = Counter((word, lang) for text, lang in texts for word in text.split())
        stopped = [(f"{word}.", lang) for (word, lang), count in words.items() if count > 1]
        # Thousands of kanji must leave room for longer pieces.
        size = settings.pieces or max(pieces, 2 * len(set().union(*(word for word, _ in words))))
        models.append(learn_subwords(texts + stopped, size, settings.within_words))
    return models


def plain_models(folder: Path) -> dict[str, list[Direction]]:
    """The directions that each model serves, if training can go on from them all."""
    served: dict[str, list[Direction]] = {}
    for direction in stored.read_directions(folder):
        if direction.kind != "transformer":
            raise UserError(
                "Only Marian (OPUS-MT) models can be fine-tuned or fused with BERT. "
                "Leave out --nmt-minutes and nmt.variants to use this model as it is."
            )
        if stored.read_bert(folder / direction.model):
            raise UserError(
                "nmt.warm_start has a BERT-fused or Vec-trans model. Name a system with plain NMT."
            )
        served.setdefault(direction.model, []).append(direction)
    return served


def _has_time_for_more(epochs: float) -> bool:
    """Synthetic pairs take the place of real ones, which a brief run has hardly learned."""
    if epochs < _FEWEST_EPOCHS_FOR_SYNTHETIC:
        logger.warning(
            "nmt: the minutes last for about %.1f epochs, so back-translated pairs are left out. "
            "Raise --nmt-minutes to use them.",
            epochs,
        )
    return epochs >= _FEWEST_EPOCHS_FOR_SYNTHETIC


def plan_courses(
    train: Pairs,
    dev: Pairs,
    langs: tuple[str, str],
    settings: NmtSettings,
    minutes: float,
    hardware: Hardware,
    warm: WarmStart | None = None,
    synthetic: Mapping[str, Pairs] | None = None,
) -> list[Course]:
    """One course for a bilingual model, else one per direction. They share the minutes equally.

    ``synthetic`` pairs, by the language of their real side, only teach translating into that.
    """

    def course(
        directions: list[Direction],
        vocabulary: Vocabulary,
        shape: Shape,
        weights: dict[str, Tensor] | None,
    ) -> Course:
        def lessons(pairs: Pairs) -> list[Lesson]:
            return [lesson_for(direction, pairs, langs) for direction in directions]

        tokens = _corpus_tokens(lessons(spread(train, 1000)), len(train), vocabulary)
        taught = lessons(train)
        if synthetic and _has_time_for_more(affordable_tokens(shape, seconds, hardware) / tokens):
            taught = [
                lesson_for(way, [*train, *synthetic.get(way.target, ())], langs)
                for way in directions
            ]
            tokens *= sum(len(lesson.sources) for lesson in taught) / len(train) / len(taught)
        recipe = choose_recipe(
            settings, shape, tokens, seconds, hardware, warm.origin if warm else "random"
        )
        # Validation should take a few hundredths of the time.
        rows = 1000 if hardware.gpu else int(min(max(seconds * hardware.workers / 5, 32), 1000))
        return Course(
            directions,
            taught,
            lessons(spread(dev, rows)),
            vocabulary,
            shape,
            weights,
            recipe,
            warm.fusion if warm else None,
        )

    courses = []
    if warm:
        served = plain_models(warm.folder)
        seconds = 60 * minutes / len(served)
        for name, directions in served.items():
            model, vocabulary = (
                Transformer.load(warm.folder / name),
                Vocabulary.load(warm.folder / name),
            )
            shape = replace(model.shape, bert_width=warm.bert_width, shifted=warm.shifted)
            courses.append(course(directions, vocabulary, shape, model.state_dict()))
        return courses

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
    for directions, vocabulary in plans:
        read, written = len(vocabulary.source.pieces), len(vocabulary.target.pieces)
        shape = replace(wished, source_pieces=read, target_pieces=written)
        courses.append(course(directions, vocabulary, shape, None))
    return courses
