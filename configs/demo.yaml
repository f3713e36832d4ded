# What `hybridmt demo` trains with: short enough for a first look.
source_lang: vi
target_lang: ja
nmt_minutes: 0.75
