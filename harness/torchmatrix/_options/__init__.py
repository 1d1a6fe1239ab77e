"""`[tool.torchmatrix]`: its model, and how it is read."""
