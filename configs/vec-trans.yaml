# Vec-trans NMT (Echizen'ya). Both readings are trained, and each direction keeps the better on dev.
nmt:
  variants: [vec-trans]
  bert: google-bert/bert-base-multilingual-cased
  vec_trans:
    sbert: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    threshold: 0.9
    target: rotation
    readings: [memory, embeddings]
