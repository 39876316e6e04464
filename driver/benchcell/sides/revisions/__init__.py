"""Checks out and builds git revisions, and resolves a manifest's paths inside them."""
