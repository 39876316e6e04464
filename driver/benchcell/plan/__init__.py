"""Expands settings into cells and groups. Pure: it starts nothing and imports no model."""
