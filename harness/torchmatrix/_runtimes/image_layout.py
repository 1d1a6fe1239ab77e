"""Where a job finds things inside an image, under Docker and Apptainer alike."""

from dataclasses import replace

from torchmatrix._protocol.job import Job

AGENT_COMMAND = ("python3", "/job/agent")


def in_image(job: Job) -> Job:
    """Return the job with the paths that hold inside an image."""
    return replace(job, cache="/cache", temp_folder="/tmp", uv="/opt/uv/bin/uv")
