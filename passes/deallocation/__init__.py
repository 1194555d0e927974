"""Support for `insert-deallocs`."""
