# Train every kind of NMT for equal times, and keep the best on dev for each direction.
nmt:
  variants: [plain, bert-fused, vec-trans]
