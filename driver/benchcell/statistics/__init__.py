"""Pure functions that turn samples into ratios, stopping decisions and verdicts."""
