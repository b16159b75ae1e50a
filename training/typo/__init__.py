"""Everything behind the typo models: data, made-up errors, counts, the verifier and scoring."""
