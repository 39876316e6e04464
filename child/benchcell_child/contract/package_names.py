"""Guesses whether a module belongs to a package that is not installed, and so cannot be asked."""

from __future__ import annotations

import re

_AFFIXES = re.compile(r"^(python-|py-?)|(-python|-?py|-headless|-binary|-[cg]pu|-cu\d+|s)+$")
_MODULE_OF = {
    "beautifulsoup4": "bs4",
    "opencv": "cv2",
    "opencv-contrib": "cv2",
    "pillow": "pil",
    "pillow-simd": "pil",
    "protobuf": "google",
    "scikit-image": "skimage",
    "scikit-learn": "sklearn",
}


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def likely_modules(package: str) -> set[str]:
    """Returns canonical names, as `yaml` for `pyyaml`."""
    bare = _AFFIXES.sub("", package)
    return {package, bare, _MODULE_OF.get(bare, bare)}
