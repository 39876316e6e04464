"""Sets two sides against each other, for compare, diff and the bisect commands."""
