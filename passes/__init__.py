"""The passes. Pass `foo-bar` lives in `foo_bar.py` and is imported when first named."""
