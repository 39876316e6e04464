"""The formats of `benchcell report`. Each is an entry here, and a file with `render(saved)`."""

FORMATS = ("table", "markdown", "csv", "json", "junit", "html", "github-benchmark")
SUFFIXES = {".md": "markdown", ".csv": "csv", ".json": "json", ".xml": "junit", ".html": "html"}
