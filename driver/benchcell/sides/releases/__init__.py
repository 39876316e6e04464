"""Finds the releases of packages, and installs them in folders over an interpreter."""
