"""Engines with no daemon: images are folders, and bubblewrap or Apptainer runs the containers."""
