# cpu and cuda need nothing more: CUDA's libraries are wheels, and the driver is the host's.
