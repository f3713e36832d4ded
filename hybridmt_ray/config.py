"""The settings of a training run, from a YAML file and the command line."""

import re
from collections.abc import Mapping
from importlib import resources
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.settings import NmtSettings
from hybridmt_ray.smt.settings import SmtSettings

_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*")


class _Loader(yaml.SafeLoader):
    """Leaves yes and no for the settings to interpret, since `no` is also Norwegian."""


_Loader.add_constructor("tag:yaml.org,2002:bool", lambda _, node: node.value)


class Settings(BaseModel):
    """Everything that decides what `train` makes, besides the corpus."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    source_lang: str
    """A language code, such as `vi` or `ja-JP`."""
    target_lang: str
    """A language code. Both directions are trained; this one is the target unless reversed."""
    engines: tuple[Literal["smt", "nmt"], ...] = Field(("smt", "nmt"), min_length=1)
    """The engines to train."""
    encoding: str | None = None
    """Of the corpus files, where they are not UTF-8."""
    monolingual: dict[str, str] = {}
    """By language code, a file of extra text for SMT's language model and for back-translation."""
    back_translation: float = Field(1.0, ge=0, allow_inf_nan=False)
    """For each training pair, how many `monolingual` sentences of each language SMT translates into
    extra pairs for NMT, up to 200,000. It needs both engines."""
    nmt_from: str | None = None
    """A Hugging Face translation model (folder or hub name) to import instead of training NMT."""
    nmt_back_from: str | None = None
    """The model for the opposite direction, where `nmt_from` translates only one way."""
    nmt_minutes: float | None = Field(None, gt=0, allow_inf_nan=False)
    """NMT training time, for both directions together. By default one minute per 1,000 pairs,
    from 10 to 720. With `nmt_from` it is the time to fine-tune, and the default is none."""
    dev_rows: int = Field(2000, ge=1)
    """The most dev pairs that tuning and the selector use. A larger dev set is sampled evenly."""
    example_pairs: int = Field(300_000, ge=1)
    """The most training pairs kept in the system for the selector and for confidence."""
    smt: SmtSettings = SmtSettings()
    nmt: NmtSettings = NmtSettings()

    @property
    def languages(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    @property
    def trains_nmt(self) -> bool:
        """As opposed to having none, or an imported model as it is."""
        as_imported = self.nmt_from and self.nmt_minutes is None and self.nmt.is_plain
        return "nmt" in self.engines and not as_imported

    @property
    def back_translates(self) -> bool:
        has_text = bool(self.monolingual and self.back_translation)
        return has_text and self.trains_nmt and "smt" in self.engines

    @field_validator("source_lang", "target_lang")
    @classmethod
    def _is_language_tag(cls, tag: str) -> str:
        if not _LANGUAGE_TAG.fullmatch(tag):
            raise ValueError(f"{tag!r} is not a language code. Use one such as vi, ja or pt-BR")
        return tag

    @field_validator("engines", mode="before")
    @classmethod
    def _split_commas(cls, engines: object) -> object:
        return (
            [name.strip() for name in engines.split(",")] if isinstance(engines, str) else engines
        )

    @field_validator("nmt_from", "nmt_back_from", mode="before")
    @classmethod
    def _path_as_text(cls, model: object) -> object:
        return None if model is None else str(model)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.source_lang.lower() == self.target_lang.lower():
            raise ValueError("source_lang and target_lang are the same. Name two languages")
        if self.nmt_back_from and not self.nmt_from:
            raise ValueError("nmt_back_from needs nmt_from, the model for the forward direction")
        if self.nmt_from and "nmt" not in self.engines:
            raise ValueError(
                "nmt_from is set, but engines leaves out nmt. Add it, or drop nmt_from"
            )
        if strangers := set(self.monolingual) - set(self.languages):
            raise ValueError(f"monolingual names {min(strangers)}. Use one of {self.languages}")
        return self


def load_settings(config: storage.Location | None, overrides: Mapping[str, Any]) -> Settings:
    """Read a config file, or a built-in config by name. Overrides that are not None win."""
    given = {key: value for key, value in overrides.items() if value is not None}
    try:
        return Settings(**{**({} if config is None else _read_config(config)), **given})
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(part) for part in problem["loc"] if isinstance(part, str))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            reason = "unknown key. Check its spelling against docs/settings.md"
        elif problem["type"] == "missing":
            reason = f"not given. Pass --{key.replace('_', '-')}"
        else:
            reason = problem["msg"].removeprefix("Value error, ")
        in_file = config is not None and key and key.split(".")[0] not in given
        where = [str(config) if in_file else "", key, reason]
        raise UserError(": ".join(filter(None, where)) + ".") from None


def _read_config(config: storage.Location) -> dict[str, Any]:
    folder = resources.files("hybridmt_ray") / "configs"
    built_in = {file.name.removesuffix(".yaml"): file for file in folder.iterdir()}
    if storage.describe(config).is_file:
        content = storage.read_bytes(config)
    elif str(config) in built_in:
        content = built_in[str(config)].read_bytes()
    else:
        names = ", ".join(sorted(built_in))
        raise UserError(f"{config} does not exist. Name a YAML file, or one of: {names}.")
    try:
        settings = yaml.load(content, _Loader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{config} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise UserError(f"{config} must hold `key: value` lines. See docs/settings.md.")
    return {str(key): value for key, value in settings.items()}
