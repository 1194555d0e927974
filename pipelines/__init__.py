"""Pipelines: their text, their runner and the stages that both vendors share."""
