"""The steps that write a case as Python source. Each adds its lines to a `Draft`."""
