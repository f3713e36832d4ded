"""Import a pretrained translator, and work out how to ask it for each direction."""

import logging
import re
import shutil
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import langcodes

from hybridmt_ray.errors import UserError, loading
from hybridmt_ray.nmt import marian
from hybridmt_ray.nmt.huggingface import open_model
from hybridmt_ray.nmt.quiet import quietly
from hybridmt_ray.nmt.stored import Direction, write_directions
from hybridmt_ray.text.subwords import SPACE

logger = logging.getLogger(__name__)

_SOURCE_TAG = re.compile(r">>(\S+)<<|<2([a-z]{2,3}(?:_\w+)?)>")  # Marian, MADLAD
_LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})|([a-z]{2})_[A-Z]{2}")
_TRANSLATION_TASK = re.compile(r"translation_(\w+)_to_(\w+)")  # T5
_SAME_LANGUAGE = 9  # langcodes' distance: regional varieties are below this, scripts above.


class _Unsupported(UserError):
    """The model does not translate in this direction."""


def import_model(model: str, back_model: str | None, langs: tuple[str, str], folder: Path) -> None:
    """Copy in a model from a folder or the hub.

    Without ``back_model``, the first serves the way back too if it names that language.
    """
    opened = _open(model, "--nmt-from")
    directions = [_direction(model, *opened, *langs, "forward")]
    if back_model in (None, model):
        try:
            back = _direction(model, *opened, langs[1], langs[0], "forward")
        except _Unsupported:
            back = None
        if back and (back.tag or back.target_token):
            directions.append(back)
        elif back_model:
            raise UserError(
                f"--nmt-back-from {model}: the model translates one way only. "
                f"Name one from {langs[1]} to {langs[0]}, or leave the option out."
            )
        else:
            logger.info("%s translates one way only; --nmt-back-from adds the other", model)
    elif back_model is not None:
        opened_back = _open(back_model, "--nmt-back-from")
        directions.append(_direction(back_model, *opened_back, langs[1], langs[0], "backward"))
        _store(*opened_back, folder / "backward")
    _store(*opened, folder / "forward")
    write_directions(folder, directions)


def _open(name: str, option: str) -> tuple[Any, Any]:
    remedy = (
        "Give the folder or hub name of a sequence-to-sequence model that transformers supports "
        "without custom code."
    )
    with loading(f"{option} {name}", remedy), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
        model, tokenizer = open_model(name)
    if not any(SPACE in piece for piece in tokenizer.get_vocab()):
        raise UserError(
            f"{option} {name}: its tokenizer is not of the SentencePiece kind. "
            "Use a model such as OPUS-MT, M2M-100, NLLB, mBART or T5."
        )
    return model, tokenizer


def _store(model: Any, tokenizer: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    if marian.fits(model):
        marian.vocabulary_of(model, tokenizer).save(folder)
        marian.transformer_of(model).save(folder)
        return
    with quietly():
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # Written readable by their owner alone.
        shutil.copymode(folder / "config.json", weights)


def _distance(lang: str, code: str) -> int:
    if lang.casefold() == code.casefold():
        return -1
    if not (langcodes.tag_is_valid(lang) and langcodes.tag_is_valid(code)):
        return _SAME_LANGUAGE + 1
    return min(langcodes.tag_distance(lang, code), langcodes.tag_distance(code, lang))


def _named(pattern: re.Pattern[str], pieces: Iterable[str]) -> dict[str, str]:
    """Language codes, and the piece that stands for each."""
    matches = filter(None, map(pattern.fullmatch, pieces))
    return {match[match.lastindex or 0]: match[0] for match in matches}


def _choose(name: str, lang: str, codes: dict[str, str]) -> str:
    best = min(sorted(codes), key=lambda code: (_distance(lang, code), len(code)))
    if _distance(lang, best) > _SAME_LANGUAGE:
        known = ", ".join(sorted(codes)[:40]) + (", ..." if len(codes) > 40 else "")
        raise _Unsupported(f"{name} has no language {lang}. It has {known}. Use another model.")
    return best


def _check_declared(name: str, role: str, declared: object, lang: str) -> None:
    """OPUS-MT tokenizers name their languages. A family or a list cannot be checked."""
    if isinstance(declared, str) and langcodes.tag_is_valid(declared):
        single = len(langcodes.Language.get(declared).language or "") == 2
        if single and _distance(re.split("[-_]", lang)[0], declared) > _SAME_LANGUAGE:
            raise _Unsupported(
                f"{name} translates {role} {declared}, not {role} {lang}. Use another model, "
                "or swap --nmt-from and --nmt-back-from."
            )


def _direction(
    name: str, model: Any, tokenizer: Any, source: str, target: str, folder: str
) -> Direction:
    pieces = [*tokenizer.get_vocab(), *getattr(tokenizer, "lang_token_to_id", ())]
    tag = source_code = target_token = None
    tasks = {
        match.groups(): parameters.get("prefix", "").strip()
        for task, parameters in (getattr(model.config, "task_specific_params", None) or {}).items()
        if (match := _TRANSLATION_TASK.fullmatch(task)) and parameters.get("prefix")
    }
    if tags := _named(_SOURCE_TAG, pieces):
        tag = tags[_choose(name, target, tags)]
    elif hasattr(tokenizer, "src_lang") and (tokens := _named(_LANGUAGE_TOKEN, pieces)):
        source_code = tokens[_choose(name, source, tokens)].strip("_")
        target_token = tokens[_choose(name, target, tokens)]
    elif tasks:
        offered = {to: tasks[by, to] for by, to in tasks if _distance(source, by) <= _SAME_LANGUAGE}
        if not offered:
            raise _Unsupported(f"{name} does not translate from {source}. Use another model.")
        tag = offered[_choose(name, target, offered)]
    _check_declared(name, "from", getattr(tokenizer, "source_lang", None), source)
    if tag is None:
        _check_declared(name, "into", getattr(tokenizer, "target_lang", None), target)
    if marian.fits(model):
        return Direction(source, target, folder, tag=tag)
    return Direction(source, target, folder, "huggingface", tag, source_code, target_token)
