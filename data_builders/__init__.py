"""TFDS builders, readers of the corpora's formats, and the bundled synthetic sample."""

from pathlib import Path

SAMPLE = Path(__file__).with_name("sample")
