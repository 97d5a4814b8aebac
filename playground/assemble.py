"""assemble.py BATON_JS PAGE: puts the compiled library, the pictures, the style and the scripts into one file."""

import base64
import gzip
import html
import re
import sys
from pathlib import Path

PARTS = Path(__file__).parent / "page"
SAMPLE = Path(__file__).parent.parent / "data" / "sample"
PIXELS = 28 * 28
# As many as keep the page under 3 MB. Each batch size on offer divides the first.
TRAINING_COUNT, TEST_COUNT = 2560, 1000


def pictures_of(split: str, count: int) -> bytes:
    """Each picture's label, then its pixels. The IDX headers have 8 and 16 bytes."""
    labels = gzip.decompress((SAMPLE / f"{split}-labels-idx1-ubyte.gz").read_bytes())[8:]
    pixels = gzip.decompress((SAMPLE / f"{split}-images-idx3-ubyte.gz").read_bytes())[16:]
    return b"".join(labels[i : i + 1] + pixels[i * PIXELS : (i + 1) * PIXELS] for i in range(count))


def main(library: str, page: str) -> None:
    pictures = pictures_of("train", TRAINING_COUNT) + pictures_of("t10k", TEST_COUNT)
    parts = {path.name: path.read_text("utf-8") for path in PARTS.iterdir() if path.suffix in (".css", ".js")}
    parts |= {
        "library": Path(library).read_text("utf-8"),
        "pictures": base64.b64encode(gzip.compress(pictures, mtime=0)).decode(),
        "training_count": str(TRAINING_COUNT),
        "test_count": str(TEST_COUNT),
        "licence": html.escape((SAMPLE / "LICENSE").read_text("utf-8")),
    }
    text = re.sub(r"\{\{([\w.]+)\}\}", lambda name: parts[name[1]], (PARTS / "index.html").read_text("utf-8"))
    Path(page).parent.mkdir(parents=True, exist_ok=True)
    Path(page).write_text(text, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
