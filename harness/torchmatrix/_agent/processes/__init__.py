"""Starting, following and ending processes."""
