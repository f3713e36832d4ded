"""One code for each language, however its tag is written."""

from functools import cache

_COUNTRIES = {"jp": "ja", "vn": "vi", "cn": "zh"}
"""Often given in place of the language's code, and the code of no other language."""


@cache
def primary_language(tag: str) -> str:
    """``ja`` for ``ja-JP``, ``jpn_Jpan`` and ``jp``."""
    code = tag.replace("_", "-").partition("-")[0].lower()
    if len(code) != 3:
        return _COUNTRIES.get(code, code)
    import langcodes

    return langcodes.Language.get(code).prefer_macrolanguage().language or code
