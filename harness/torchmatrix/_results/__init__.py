"""Column folders and JUnit files in, a matrix out. Nothing here starts a container."""
