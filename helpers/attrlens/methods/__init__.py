"""Plain functions of embeddings: selectors, baselines and measurements."""
