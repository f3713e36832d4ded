# The setting of Ehara and Oka's hybrid. Translate with `--selector round-trip` for their rule.
source_lang: vi
target_lang: ja
smt:
  tokens: paper
nmt:
  bilingual: false
  within_words: true
  pieces: 20000
  width: 512
  heads: 8
  feed_forward: 2048
  encoder_layers: 6
  decoder_layers: 6
