import struct
import tracemalloc
import zipfile
import zlib

import cv2
import numpy as np
import pytest
from astropy.io import fits
from numpy.lib import format as npy
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from dimspot.errors import DimspotError
from dimspot.io.images import open_pages, read_image, read_mask, write_image

GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5
RGB = np.dstack([GREY, GREY // 2, 255 - GREY])
DEEP, DEEP_RGB = GREY.astype(np.uint16) + 7000, RGB.astype(np.uint16) + 7000
SPOT = GREY == 100


def pages(path):
    with open_pages(path) as opened:
        return np.stack([page() for page in opened])


@pytest.mark.parametrize(
    ("suffix", "pixels"),
    [
        *((suffix, pixels) for suffix in (".png", ".bmp", ".TIF") for pixels in (GREY, RGB)),
        *((suffix, pixels) for suffix in (".png", ".tiff") for pixels in (DEEP, DEEP_RGB)),
        (".tiff", GREY.astype(np.float32) / 7 - 3),
        (".tiff", GREY.astype(np.float64) / 7),
        (".tiff", GREY.astype(np.int32) - 100),
    ],
)
def test_pixels_keep_their_type_and_band_order(tmp_path, suffix, pixels):
    write_image(path := tmp_path / f"größe 1{suffix}", pixels)
    assert_array_equal(read_image(path), pixels, strict=True)


def test_signed_tiff_and_deep_pnm_keep_their_counts(tmp_path):
    for name, pixels in {"a.tif": GREY.astype(np.int16) - 100, "a.pgm": DEEP, "a.ppm": DEEP_RGB}.items():
        cv2.imwrite(str(tmp_path / name), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
        assert_array_equal(read_image(tmp_path / name), pixels)


def test_writing_never_reduces_the_depth(tmp_path):
    with pytest.raises(DimspotError, match="cannot hold uint16"):
        write_image(tmp_path / "a.jpg", DEEP)


@pytest.mark.parametrize(("mode", "pixels"), [("P", GREY), ("LA", GREY), ("P", RGB), ("RGBA", RGB)])
def test_palettes_are_looked_up_and_transparency_is_dropped(tmp_path, mode, pixels):
    image = Image.fromarray(pixels)
    (image.convert("RGB").quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "a.png")
    assert_array_equal(read_image(tmp_path / "a.png"), pixels, strict=True)


@pytest.mark.parametrize(("suffix", "pixels"), [(".png", RGB), (".tif", RGB), (".tif", GREY), (".tif", DEEP)])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_exif_orientation_is_applied_once(tmp_path, suffix, pixels, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(path := tmp_path / f"a{suffix}", exif=exif)
    assert_array_equal(read_image(path), np.rot90(pixels, turns))


def test_a_camera_jpeg_is_turned_as_opencv_turns_it(shared):
    (path,) = (shared / "formats" / "exif").glob("*.jpg")
    pixels = read_image(path)
    assert pixels.shape == (1200, 1800, 3)
    assert cv2.absdiff(pixels, cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)).mean() < 1


def test_a_radiometric_tiff_keeps_its_counts(shared):
    (path,) = (shared / "formats" / "thermal").glob("*.tif*")
    pixels = read_image(path)
    assert (pixels.dtype, pixels.shape, pixels.min(), pixels[499, 317]) == (np.uint16, (512, 640), 6743, 7077)


@pytest.mark.parametrize("frame", [GREY, DEEP, DEEP_RGB])
def test_every_page_of_a_tiff_is_a_frame(tmp_path, frame):
    stack = np.stack([frame, frame + 1, frame + 2])
    cv2.imwritemulti(str(path := tmp_path / "a.tif"), list(stack[..., ::-1] if frame.ndim == 3 else stack))
    assert_array_equal(pages(path), stack, strict=True)
    with pytest.raises(DimspotError, match="holds 3 frames"):
        read_image(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DimspotError, match=r"a\.tif"):
        pages(path)


@pytest.mark.parametrize("name", ["a.fits", "a.FIT", "a.fits.gz"])
@pytest.mark.parametrize("cube", [DEEP[None], np.stack([DEEP, DEEP + 40000]), np.float32([GREY / 7])])
def test_fits_planes_are_frames(tmp_path, name, cube):
    fits.writeto(tmp_path / name, cube.squeeze())
    assert_array_equal(pages(tmp_path / name), cube, strict=True)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_a_fits_image_is_found_in_an_extension(tmp_path, kind):
    fits.HDUList([fits.PrimaryHDU(), kind(DEEP)]).writeto(tmp_path / "a.fits")
    assert_array_equal(read_image(tmp_path / "a.fits"), DEEP, strict=True)


def test_arrays_may_have_many_bands(tmp_path):
    cube = np.arange(6 * 8 * 20, dtype=np.int16).reshape(6, 8, 20)
    np.save(tmp_path / "a.npy", np.asfortranarray(cube.astype(">i2")))
    np.savez_compressed(tmp_path / "a.npz", truth=SPOT, cube=cube)
    for name in ("a.npy", "a.npz"):
        assert_array_equal(read_image(tmp_path / name), cube, strict=True)


def test_arrays_that_are_no_frame_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((2, 2), None))
    np.savez(tmp_path / "two.npz", left=GREY, right=GREY)
    with pytest.raises(DimspotError, match="holds object"):
        read_image(tmp_path / "objects.npy")
    with pytest.raises(DimspotError, match=r"left \(6, 8\), right"):
        read_image(tmp_path / "two.npz")


@pytest.mark.parametrize(
    "pixels",
    [
        SPOT.astype(np.uint8),
        np.where(SPOT, 200, 100).astype(np.uint8),
        SPOT * np.uint16(65535),
        SPOT[..., None] * np.uint8([128, 0, 0]),
        np.dstack([np.full_like(RGB, 255), SPOT * np.uint8(255)]),
        SPOT,
    ],
)
def test_masks_are_read_as_they_are_meant(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert_array_equal(read_mask(tmp_path / "a.png"), SPOT, strict=True)


@pytest.mark.filterwarnings("ignore:File may have been truncated")
@pytest.mark.parametrize("share", [0, 0.6])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.npy", "a.fits"])
def test_a_cut_file_is_named(tmp_path, name, share):
    save = {"a.npy": np.save, "a.fits": fits.writeto}.get(name, write_image)
    save(path := tmp_path / name, np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(DimspotError, match=f"{name}: cannot be read"):
        read_image(path)


def claim_size(path, side):
    """Write a few bytes whose header promises side x side pixels."""
    header = {"descr": "|u1", "fortran_order": False, "shape": (side, side)}
    if path.suffix == ".npy":
        with path.open("wb") as file:
            npy.write_array_header_1_0(file, header)
    elif path.suffix == ".npz":
        with zipfile.ZipFile(path, "w") as archive, archive.open("a.npy", "w") as file:
            npy.write_array_header_1_0(file, header)
    elif path.suffix == ".fits":
        fits.Header({"SIMPLE": True, "BITPIX": 8, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}).tofile(path)
    elif path.suffix == ".tif":
        tags = b"".join(struct.pack("<HHII", tag, 4, 1, side) for tag in (256, 257))
        path.write_bytes(b"II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4))
    else:
        write_image(path, GREY)
        data = path.read_bytes()
        chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])


@pytest.mark.filterwarnings("ignore:File may have been truncated", "ignore:Image size")
@pytest.mark.parametrize("side", [13_000, 100_000])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".fits", ".npy", ".npz"])
def test_a_frame_past_the_limit_is_refused_before_it_is_allocated(tmp_path, suffix, side):
    claim_size(path := tmp_path / f"huge{suffix}", side)
    tracemalloc.start()
    try:
        with pytest.raises(DimspotError, match=r"huge.*past the limit of 160,000,000 pixels"):
            read_image(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
