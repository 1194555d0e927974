"""The commands. They parse arguments and print."""
