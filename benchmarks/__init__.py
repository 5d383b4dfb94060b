"""A package, so that the tests find it before any stray namesake that a library installs."""
