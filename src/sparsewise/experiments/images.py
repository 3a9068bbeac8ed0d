"""Handwritten digits, as one square image in each row with grey levels from −1 to 1."""

from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from sparsewise.runtime.arrays import Floats

_FILE_NAMES = ("usps.npz", "zip.train", "zip.train.gz")
_USPS_SHAPE = (7291, 256)


class Images(NamedTuple):
    """The first image is the one to reconstruct."""

    pixels: Floats
    source: str
    as_published: bool


def load_images(path: Path | None) -> Images:
    """USPS from a file or a folder that holds it. Without a path, scikit-learn's digits from their first 6."""
    if path is None:
        pixels, labels = load_digits(return_X_y=True)
        return Images(np.roll(pixels / 8 - 1, -np.argmax(labels == 6), axis=0), "scikit-learn's 8 × 8 digits", False)
    if path.is_dir():
        found = [path / name for name in _FILE_NAMES if (path / name).is_file()]
        if not found:
            raise ValueError(f"The folder {str(path)!r} holds none of {', '.join(_FILE_NAMES)}.")
        path = found[0]
    problem = (
        f"{str(path)!r} is not the USPS digits. They are a .npz file with an array 'images' of 256 columns, or "
        "zip.train, in which each line is a label and 256 numbers."
    )
    try:
        if path.suffix == ".npz":
            with np.load(path) as arrays:
                pixels = arrays["images"].astype(float)
        else:
            pixels = pd.read_csv(path, sep=r"\s+", header=None).to_numpy(float)[:, 1:]
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile):
        raise ValueError(problem) from None
    if pixels.shape[1:] != _USPS_SHAPE[1:] or len(pixels) < 3 or not np.isfinite(pixels).all():
        raise ValueError(problem)
    return Images(pixels, f"{len(pixels):,} USPS digits", pixels.shape == _USPS_SHAPE)
