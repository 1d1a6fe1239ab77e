"""The main job: plan the columns, execute them, merge the report."""
