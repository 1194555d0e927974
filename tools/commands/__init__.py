"""`lowerdeck foo` is `foo.py`: a docstring, `add_arguments` and `run`."""
