"""Compares torchmatrix with plain pytest on slices of real libraries. See docs/downstream.md."""
