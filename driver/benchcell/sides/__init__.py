"""Makes the sides of a comparison: git revisions, and releases of packages."""
