# BERT-fused NMT (Zhu et al., 2020). Half of the minutes train the plain model that it starts from.
nmt:
  variants: [bert-fused]
  bert: google-bert/bert-base-multilingual-cased
