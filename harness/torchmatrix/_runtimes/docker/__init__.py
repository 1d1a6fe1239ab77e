"""The `docker` runtime: Docker or Podman, here or on another machine, through the docker SDK."""
