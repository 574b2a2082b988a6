"""From a planner's own files to an instance."""
