# Vietnamese and Japanese, with both engines at their defaults.
source_lang: vi
target_lang: ja
