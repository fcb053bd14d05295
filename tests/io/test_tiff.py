import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from dimspot.errors import DimspotError, FootageError
from dimspot.io.clips import find_clips
from dimspot.io.images import read_image, read_mask

CUBE = np.random.default_rng(0).integers(1, 120, (20, 24, 5))
STACK = np.moveaxis(CUBE, 2, 0).astype(np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def frames(path):
    (clip,) = find_clips(path)
    return np.stack([frame.pixels for frame in clip.frames()])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "f4", "f8"])
@pytest.mark.parametrize("bands", [2, 3, 5])
@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"byteorder": ">", "bigtiff": True, "compression": "lzw", "metadata": None},
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "tile": (16, 16), "compression": "zlib", "metadata": None},
    ],
)
def test_every_layout_gives_the_same_pixels(path, dtype, bands, options):
    cube = (CUBE[..., :bands] - 60 * (dtype[0] != "u")).astype(dtype)
    stored = np.moveaxis(cube, 2, 0) if "planarconfig" in options else cube
    tifffile.imwrite(path, stored, photometric="minisblack", **{"planarconfig": "contig", **options})
    assert_array_equal(read_image(path), cube, strict=True)


def test_an_array_saved_with_no_word_of_its_axes_keeps_its_bands(path):
    tifffile.imwrite(path, CUBE.astype(np.uint16))
    assert_array_equal(read_image(path), CUBE)


def test_a_fourth_band_is_dropped_only_if_it_is_transparency(path):
    cube = CUBE[..., :4].astype(np.uint8)
    tifffile.imwrite(path, cube, photometric="rgb", extrasamples=["unassalpha"])
    assert_array_equal(read_image(path), cube)
    cube[..., 3] = 255
    tifffile.imwrite(path, cube, photometric="rgb", extrasamples=["unassalpha"])
    assert_array_equal(read_image(path), cube[..., :3])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK", "YCbCr"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_look_as_they_do_in_pillow(path, mode, orientation):
    picture = Image.fromarray(2 * CUBE[..., :3].astype(np.uint8)).convert(mode)
    grey = mode in ("1", "L", "LA")
    picture.save(path, tiffinfo={274: orientation}, compression="tiff_lzw")
    with Image.open(path) as image:
        shown = np.array(image.convert("L" if grey else "RGB"))
    np.testing.assert_allclose(read_image(path), shown, atol=2 * (mode == "YCbCr"))


def test_white_is_zero_is_inverted(path):
    tifffile.imwrite(path, STACK[0].astype(np.uint8), photometric="miniswhite")
    assert_array_equal(read_image(path), 255 - STACK[0])


@pytest.mark.parametrize("metadata", [None, {}])
def test_thumbnails_and_pyramid_levels_are_not_frames(path, metadata):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(STACK[0, ::4, ::4], subfiletype=1, metadata=metadata)
        tiff.write(STACK[0], subifds=1, metadata=metadata)
        tiff.write(STACK[0, ::2, ::2], subfiletype=1, metadata=metadata)
    assert_array_equal(read_image(path), STACK[0])


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"imagej": True, "truncate": True, "byteorder": ">"}, {"ome": True}]
)
def test_a_stack_gives_its_frames_with_channels_as_bands(path, options):
    tifffile.imwrite(path, STACK, metadata={"axes": "TYX"}, **options)
    assert_array_equal(frames(path), STACK, strict=True)
    channels = np.stack([STACK, STACK + 1], axis=1)
    tifffile.imwrite(path, channels, metadata={"axes": "TCYX"}, **options)
    assert_array_equal(frames(path), np.moveaxis(channels, 1, 3), strict=True)


def test_a_plain_imagej_stack_is_frames_though_it_calls_them_channels(path):
    tifffile.imwrite(path, STACK, imagej=True)
    assert_array_equal(frames(path), STACK, strict=True)


def test_pages_that_were_appended_one_by_one_keep_their_order(path):
    for frame in STACK:
        tifffile.imwrite(path, frame, append=True)
    assert_array_equal(frames(path), STACK)


@pytest.mark.parametrize("options", [{}, {"imagej": True, "truncate": True}, {"compression": "zlib"}])
def test_a_cut_stack_is_never_taken_for_a_short_one(path, options):
    tifffile.imwrite(path, STACK, metadata={"axes": "TYX"}, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FootageError) as error:
        frames(path)
    assert error.value.failures[0].path == path


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [("u1", "0"), ("u2", "65535"), ("i2", "-9999"), ("f4", "-3.4028235e+38"), ("f4", "0")],
)
def test_declared_no_data_becomes_nan(path, dtype, nodata):
    frame, gaps = STACK[0].astype(dtype), STACK[1] > 100
    frame[gaps] = float(nodata)
    tifffile.imwrite(path, frame, extratags=[(42113, "s", 0, nodata)])
    assert_array_equal(read_image(path), np.where(gaps, np.nan, STACK[0]))


@pytest.mark.parametrize("kind", ["palette", "alpha", "nodata", "bits"])
def test_masks_are_read_as_they_are_meant(path, kind):
    spot = (STACK[0] > 110).astype(np.uint8)
    if kind == "palette":
        colours = np.full((3, 256), 40000, np.uint16)
        colours[0, 1] = 0
        tifffile.imwrite(path, spot, colormap=colours)
    elif kind == "alpha":
        tifffile.imwrite(path, np.dstack([np.full((20, 24, 3), 255, np.uint8), 255 * spot]))
    elif kind == "nodata":
        tifffile.imwrite(path, spot, extratags=[(42113, "s", 0, "0")])
    else:
        tifffile.imwrite(path, spot > 0)
    assert_array_equal(read_mask(path), spot > 0)


def test_complex_numbers_are_named_as_the_cause(tmp_path):
    tifffile.imwrite(tmp_path / "radar.tif", np.ones((8, 8), np.complex64))
    with pytest.raises(DimspotError, match=r"radar\.tif: holds complex numbers"):
        read_image(tmp_path / "radar.tif")
