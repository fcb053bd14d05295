"""The filters written plainly on SciPy, in float64: the benchmark's peer and the tests' oracle."""

import numpy as np
from scipy import fft, ndimage

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def _opposite_cells(means, size):
    """The four pairs of opposite neighbours of each cell."""
    padded, (height, width) = np.pad(means, size, mode="symmetric"), means.shape

    def cell(down, right):
        return padded[size * (1 + down) :, size * (1 + right) :][:height, :width]

    return [(cell(down, right), cell(-down, -right)) for down, right in DIRECTIONS]


def lcm(image, sizes=(3, 5, 7, 9)):
    image, scores = image.astype(float), []
    for size in sizes:
        pairs = _opposite_cells(ndimage.uniform_filter(image, size), size)
        around = np.max([cell for pair in pairs for cell in pair], axis=0)
        scores.append(ndimage.maximum_filter(image, size) ** 2 / around)
    return np.max(scores, axis=0)


def mpcm(image, sizes=(3, 5, 7)):
    image, scores = image.astype(float), []
    for size in sizes:
        centre = ndimage.uniform_filter(image, size)
        products = [(centre - one) * (centre - other) for one, other in _opposite_cells(centre, size)]
        scores.append(np.min(products, axis=0))
    return np.maximum(np.max(scores, axis=0), 0)


def aagd(image, sizes=(3, 5, 7, 9), outer=19):
    image, scores = image.astype(float), []
    total = ndimage.uniform_filter(image, outer) * outer**2
    for size in sizes:
        inner = ndimage.uniform_filter(image, size)
        scores.append((inner - (total - inner * size**2) / (outer**2 - size**2)) ** 2)
    return np.max(scores, axis=0)


def max_median(image, size=5):
    image, diagonal = image.astype(float), np.eye(size)
    lines = [np.ones((1, size)), np.ones((size, 1)), diagonal, diagonal[::-1]]
    return image - np.max([ndimage.median_filter(image, footprint=line) for line in lines], axis=0)


def top_hat(image, size=5):
    return ndimage.white_tophat(image.astype(float), size)


def local_mean(image, size=15):
    return image - ndimage.uniform_filter(image.astype(float), size)


def log(image, sigmas=(1, 1.5, 2.25)):
    image = image.astype(float)
    return np.max([-(s**2) * ndimage.laplace(ndimage.gaussian_filter(image, s)) for s in sigmas], axis=0)


def butterworth(image, cutoff=0.06, order=2):
    """The cosine transform is the Fourier transform of the mirrored frame."""
    down, across = (np.arange(side) / (2 * side) for side in image.shape)
    ratio = (np.hypot(down[:, None], across) / cutoff) ** (2 * order)
    return fft.idctn(fft.dctn(image.astype(float)) * ratio / (1 + ratio))
