"""The calls that answer a planner's questions."""
