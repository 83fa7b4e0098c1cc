"""The REST resources for hospitals, people and the site admin's queue."""
