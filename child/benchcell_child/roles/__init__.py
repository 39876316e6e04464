"""The jobs that a child can be given, one in each file."""
