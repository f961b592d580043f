"""One short function for each command. These are the Python API: see docs/python-api.md."""
