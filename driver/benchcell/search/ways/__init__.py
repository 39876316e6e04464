"""The ways of running a model that `fastest` tries: their table, their code, and which to skip."""
