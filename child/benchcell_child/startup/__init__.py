"""Starts an interpreter, and turns it into a template or a child."""
