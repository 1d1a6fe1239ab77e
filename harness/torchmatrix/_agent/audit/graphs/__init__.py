"""Checks compiled graphs against eager and float64, and cuts a wrong one down to the operators that matter."""
