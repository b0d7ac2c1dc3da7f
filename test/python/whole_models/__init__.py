"""Real models, the examples and the benchmark."""
