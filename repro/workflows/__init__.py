"""One short function for each command. These are the Python API: see docs/commands.md."""
