"""Records a compiled model's operators, and writes any set of them as a script."""
