"""The `slurm` runtime: each stack is a job array whose tasks run the stack's image through Apptainer."""
