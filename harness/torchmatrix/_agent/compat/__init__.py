"""Every use of a private name of pytest, xdist, execnet, torch or Python itself."""
