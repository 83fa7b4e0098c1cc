"""One frame for every analysis, and a package for each family of kinds."""
