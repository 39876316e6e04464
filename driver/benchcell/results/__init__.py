"""The results of a command: records, comparisons, and the folder in which they are saved."""
