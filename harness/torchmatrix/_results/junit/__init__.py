"""Reading and writing JUnit XML."""
