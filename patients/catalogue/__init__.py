"""The variables that can be recorded, with their units and grades."""
