"""Searches everything that a command wrote for a secret."""


def leaks(secrets, folders, *results):
    """Returns each secret that is in a file, a file's name or a command's output, and where."""
    texts = {}
    for number, result in enumerate(results):
        texts |= {f"stdout {number}": result.stdout, f"stderr {number}": result.stderr}
    for folder in folders:
        paths = list(folder.rglob("*"))
        assert paths, f"{folder} is empty"
        for path in paths:
            content = path.read_bytes().decode(errors="replace") if path.is_file() else ""
            texts[str(path)] = f"{path}\n{content}"
    return [
        (secret, place) for place, text in texts.items() for secret in secrets if secret in text
    ]
