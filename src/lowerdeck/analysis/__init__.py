"""Analyses: they read IR and never change it."""
