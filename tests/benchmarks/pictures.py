"""The CPU time and peak memory of a new Python process that converts one picture.

python -m benchmarks.pictures [FILE ...]

With no file, it generates pictures in several formats. Pillow cannot write a HEIC.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

SMALL, LARGE = (4000, 3000), (8000, 6000)
REPEATS = 5
_CASES = {
    "JPEG, 12 megapixels": (SMALL, "RGB", {"format": "JPEG"}),
    "JPEG, 48 megapixels": (LARGE, "RGB", {"format": "JPEG"}),
    "progressive JPEG, 48 megapixels": (LARGE, "RGB", {"format": "JPEG", "progressive": True}),
    "PNG, 12 megapixels": (SMALL, "RGB", {"format": "PNG"}),
    "PNG with transparency, 48 megapixels": (LARGE, "RGBA", {"format": "PNG"}),
    "WebP, 48 megapixels": (LARGE, "RGB", {"format": "WEBP", "method": 0}),
    "lossless WebP, 48 megapixels": (LARGE, "RGB", {"format": "WEBP", "lossless": True, "method": 0}),
    "AVIF, 48 megapixels": (LARGE, "RGB", {"format": "AVIF", "speed": 10}),
}
_CONVERT = """
import re, sys, time
from pathlib import Path
from bot.parsing.worker.pictures import image
from bot.parsing.worker.reading import LONGEST_SIDE

image(Path(sys.argv[1]).read_bytes(), LONGEST_SIDE)
print(time.process_time(), re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def _generated(size: tuple[int, int], mode: str) -> Image.Image:
    return Image.merge(mode, [Image.effect_noise((80, 60), 64) for _ in mode]).resize(size)


def _cost(path: Path) -> tuple[float, float]:
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", _CONVERT, path]).split()
    return float(seconds), int(kilobytes) / 1024


def measure(name: str, path: Path) -> None:
    seconds, megabytes = map(statistics.median, zip(*(_cost(path) for _ in range(REPEATS)), strict=True))
    print(json.dumps({"picture": name, "cpu_s": round(seconds, 2), "peak_mb": round(megabytes)}), flush=True)


if __name__ == "__main__":
    for given in sys.argv[1:]:
        measure(given, Path(given))
    if not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            for case, (size, mode, options) in _CASES.items():
                _generated(size, mode).save(generated := Path(folder) / "picture", **options)
                measure(case, generated)
