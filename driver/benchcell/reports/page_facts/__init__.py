"""Gathers what the HTML report shows, as plain data. The scripts in page/ draw it."""
