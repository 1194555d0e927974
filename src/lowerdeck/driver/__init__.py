"""The compile driver: from a source and options to a `Program`."""
