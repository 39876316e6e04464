"""The output check: timed children record results, and a plain eager child judges them."""
