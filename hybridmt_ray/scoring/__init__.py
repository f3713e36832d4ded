"""BLEU and chrF statistics, and significance."""
