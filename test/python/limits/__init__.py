"""What docs/limits.md promises about oversized models and odd names."""
