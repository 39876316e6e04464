"""The formats of `benchcell report`. Each is a file with `render(saved) -> str`, and an entry here."""

FORMATS = ("table", "markdown", "csv", "json", "junit", "html", "github-benchmark")
SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json", ".xml": "junit", ".html": "html"}
