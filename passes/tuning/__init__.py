"""What the passes of the `optimize` stage share."""
