"""The CPU back end: fusion, products and each target."""
