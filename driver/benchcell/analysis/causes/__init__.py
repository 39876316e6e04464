"""Works out the causes of a slow-down from the profiles of two sides, as pure functions."""
