"""Write docs/settings.md from the settings model: `python docs/make_settings.py`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hybridmt_ray.config import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

`hybridmt train --config FILE` reads these keys from YAML. `FILE` may also name one of the built-in
[configs](../configs). Command-line options win over the file, and an unknown key is an error. In
Python they are keywords of `train`. A dotted key is nested:

```yaml
source_lang: vi
target_lang: ja
smt:
  lm_order: 4
```

`python docs/make_settings.py` generates this page from the settings model.

| Key | Default | Meaning |
|---|---|---|
"""


def rows(schema: dict[str, Any], definitions: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for name, field in schema["properties"].items():
        nested = definitions.get(field.get("$ref", "").rpartition("/")[2], {})
        if "properties" in nested:
            yield from rows(nested, definitions, f"{prefix}{name}.")
            continue
        default = f"`{json.dumps(field['default'])}`" if "default" in field else "required"
        meaning = " ".join(field["description"].replace("``", "`").split())
        yield f"| `{prefix}{name}` | {default} | {meaning} |\n"


def page() -> str:
    schema = Settings.model_json_schema()
    return INTRODUCTION + "".join(rows(schema, schema["$defs"]))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
