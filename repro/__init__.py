"""Record a failing RTL simulation and replay it anywhere. The API is `repro.workflows`."""

__version__ = "0.1.0"
