"""The container engine: Docker or Podman, here or remote, through one API."""
