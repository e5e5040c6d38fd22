"""mi-run on images of every depth, transparency, orientation and length, and on damaged ones."""

import resource
import struct
import zlib

import numpy as np
import pytest
from png_files import chunk, depth_and_channels, exif, png_of, png_of_rows
from support.runs import identity_model, load_arrays, npy_bytes
from support.tools import ROOT

IMAGES = ROOT / "tests" / "data" / "images"
EXPECTED = dict(np.load(IMAGES / "expected.npz"))
ANY_RGB = ["height", "width", 3]


def levels(dtype, channels):
    return np.random.default_rng(channels).integers(0, np.iinfo(dtype).max, (5, 7, channels), dtype)


@pytest.fixture
def read(mi_run, save_model):
    def read(image, dtype, shape, steps=None, **options):
        flags = ["--threads", 1, *(["--preprocess", steps] if steps else [])]
        path = save_model(identity_model(dtype, shape))
        run = mi_run(path, "-i", "-", "-o", "-", *flags, stdin=image, **options)
        return load_arrays(run.stdout)[0]

    return read


@pytest.fixture
def write(mi_run, save_model):
    def write(array, *flags, **options):
        path = save_model(identity_model(array.dtype, list(array.shape)))
        return mi_run(path, "-i", "-", "--format", "png", *flags, stdin=npy_bytes(array), **options)

    return write


DEEP = levels(np.uint16, 3)


@pytest.mark.parametrize(
    ("dtype", "steps", "expected"),
    [
        ("u2", None, DEEP),
        ("i4", None, DEEP),
        ("i8", "depth=8", np.round(DEEP / 257)),
        ("u1", None, np.round(DEEP / 257)),
        ("f4", None, DEEP / 65535),
        ("f4", "mean=0.5,std=0.25", (DEEP / 65535 - 0.5) * 4),
        ("f4", "divide=1", DEEP),
        ("f4", "divide=4095", DEEP / 4095),
        ("f4", "divide=1,depth=8", DEEP / 257),
        ("f4", "divide=100,depth=16", DEEP / 100),
        ("f4", "divide=127.5,mean=1", DEEP / 257 / 127.5 - 1),
        ("f4", "divide=1,mean=104", DEEP / 257 - 104),
    ],
)
def test_sixteen_bits_reach_an_input_that_can_hold_them(read, dtype, steps, expected):
    found = read(png_of(DEEP), dtype, ANY_RGB, steps)
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


def test_sixteen_bits_are_kept_through_a_turn_and_a_resize(read):
    ramp = np.arange(1000, 1016, 2, dtype=np.uint16).reshape(1, 8, 1)
    image = png_of(ramp, before=chunk(b"eXIf", exif(6)))
    found = read(image, "u2", ["height", "width", 1], "resize=4x1")
    assert found.ravel()[1:3].tolist() == [1005, 1009]


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(("dtype", "stored"), [("u2", "u2"), ("i8", "u2"), ("i8", "u1")])
def test_integers_are_written_at_the_depth_that_holds_them(read, write, dtype, stored, channels):
    pixels = levels(stored, channels)
    image = write(pixels.astype(dtype)).stdout
    assert depth_and_channels(image) == (8 * pixels.itemsize, channels)
    np.testing.assert_array_equal(read(image, "i4", ["height", "width", channels]), pixels)


@pytest.mark.parametrize(("divisor", "steps"), [(65535, "depth=16"), (1, "divide=1")])
def test_floats_are_written_with_sixteen_bits_if_the_steps_ask(read, write, divisor, steps):
    image = write(np.float32(DEEP / divisor), "--preprocess", steps).stdout
    np.testing.assert_array_equal(read(image, "u2", ANY_RGB), DEEP)


@pytest.mark.parametrize("level", [-1, 65536])
def test_an_integer_that_is_no_level_is_not_clamped_in_silence(write, level):
    assert "from 0 to 65535" in write(np.int32([[0, level]]), code=3).stderr


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("channels", [2, 4])
def test_alpha_is_composited_on_white(read, dtype, channels):
    pixels, white = levels(dtype, channels), np.iinfo(dtype).max
    alpha = pixels[..., -1:] / white
    expected = np.broadcast_to(pixels[..., :-1] * alpha + white * (1 - alpha), (5, 7, 3))
    np.testing.assert_allclose(read(png_of(pixels), dtype, ANY_RGB), expected, atol=0.5)


@pytest.mark.parametrize(
    ("colour", "pixels", "chunks"),
    [
        (0, [[[0], [9]]], chunk(b"tRNS", b"\0\0")),
        (2, [[[0, 0, 0], [9, 9, 9]]], chunk(b"tRNS", bytes(6))),
        (3, [[[0], [1]]], chunk(b"PLTE", b"\0\0\0\t\t\t") + chunk(b"tRNS", b"\0")),
    ],
    ids=["grey", "rgb", "palette"],
)
def test_a_transparent_colour_is_white(read, colour, pixels, chunks):
    image = png_of(np.uint8(pixels), colour=colour, before=chunks)
    assert read(image, "u1", [1, 2]).tolist() == [[255, 9]]


@pytest.mark.parametrize(
    ("channels", "picks"), [(1, [0, 0, 0, 1]), (2, [0, 0, 0, 1]), (3, range(4)), (4, range(4))]
)
def test_an_input_of_four_channels_gets_rgba(read, channels, picks):
    pixels = levels("u1", channels)
    expected = np.dstack([pixels, np.full((5, 7), 255)])[..., list(picks)] / 255
    expected[..., :3] = expected[..., 2::-1] - 0.5
    found = read(png_of(pixels), "f4", [1, 4, "height", "width"], "order=bgr,mean=0.5")
    np.testing.assert_allclose(found[0].transpose(1, 2, 0), expected, atol=1e-6)


@pytest.mark.parametrize("case", [name for name in EXPECTED if " resize=" in name])
def test_sharp_edges_are_resized_as_pillow_does(read, case):
    mode, steps = case.split()
    image = png_of(EXPECTED["edges"][..., : len(mode)])
    found = read(image, "i4", ["height", "width", len(mode)], steps)
    np.testing.assert_allclose(found, EXPECTED[case].astype(int), atol=1)


XMP = b'<rdf:Description tiff:Orientation="6"/>'
RAW_PROFILE = b"\nexif\n 34\n" + (b"Exif\0\0" + exif(6)).hex("\n", -8).encode()
TURNED_PNG = {
    "little-endian": chunk(b"eXIf", exif(6, "<")),
    "long": chunk(b"eXIf", exif(6, ">", 4, "I")),
    "signed byte": chunk(b"eXIf", exif(6, ">", 6, "b")),
    "three shorts": chunk(b"eXIf", exif([6, 1, 1], ">", 3, "HHH")),
    "rational": chunk(b"eXIf", exif([12, 2], "<", 5, "II")),
    "float": chunk(b"eXIf", exif(6, "<", 11, "f")),
    "double": chunk(b"eXIf", exif(6, ">", 12, "d")),
    "with a signature": chunk(b"eXIf", b"Exif\0\0" + exif(6)),
    "text": chunk(b"tEXt", b"exif\0Exif\0\0" + exif(6)),
    "raw profile": chunk(b"tEXt", b"Raw profile type exif\0" + RAW_PROFILE),
    "compressed": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(RAW_PROFILE)),
    "xmp": chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
    "exif over xmp": chunk(b"eXIf", exif(6))
    + chunk(b"tEXt", b"XML:com.adobe.xmp\0<tiff:Orientation>3</tiff:Orientation>"),
}


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("form", TURNED_PNG)
def test_every_form_of_orientation_turns_a_png(read, form, place):
    pixels = levels("u1", 3)
    image = png_of(pixels, **{place: TURNED_PNG[form]})
    np.testing.assert_array_equal(read(image, "u1", [7, 5, 3]), np.rot90(pixels, -1))


@pytest.mark.parametrize(
    "segments",
    [
        [b"Exif\0\0" + exif(6, ">", 9, "i")],
        [b"Exif\0\0" + exif(6)[:12], b"Exif\0\0" + exif(6)[12:]],
        [b"http://ns.adobe.com/xap/1.0/\0" + XMP],
    ],
    ids=["signed long", "two markers", "xmp"],
)
def test_every_form_of_orientation_turns_a_jpeg(read, segments):
    whole = (IMAGES / "grey.jpg").read_bytes()
    markers = b"".join(b"\xff\xe1" + struct.pack(">H", len(each) + 2) + each for each in segments)
    found = read(whole[:2] + markers + whole[2:], "i4", ANY_RGB)
    np.testing.assert_allclose(found, np.rot90(EXPECTED["grey.jpg"], -1).astype(int), atol=1)


def test_a_png_of_over_a_million_pixels_a_side_is_written_and_read(read, write):
    row = np.resize(np.arange(251, dtype=np.uint8), (1, 1_200_000))
    np.testing.assert_array_equal(read(write(row).stdout, "u1", list(row.shape)), row)


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20))


@pytest.mark.parametrize(("height", "width"), [(1, 16_000_000), (4_000_000, 1)])
def test_a_long_image_is_resized_in_little_memory(read, height, width):
    image = png_of_rows([b"\xc9" * width] * height, height, width)
    found = read(image, "u1", [300, 300], "resize=300x300,filter=bicubic", preexec_fn=limit_memory)
    assert (found == 0xC9).all()


@pytest.mark.parametrize("flags", [[], ["--preprocess", "resize=100"]])
@pytest.mark.parametrize("name", ["rgb.png", "photo.jpg"])
def test_a_wrong_size_is_found_before_any_pixel_is_read(mi_run, save_model, name, flags):
    path = save_model(identity_model(shape=[1, 3, 224, 224]))
    whole = (IMAGES / name).read_bytes()
    start = whole[: len(whole) // 2]
    mi_run.refuses(path, "-i", "-", *flags, stdin=start, code=3, saying="say how to resize it")


def damaged_images():
    photo, progressive = ((IMAGES / name).read_bytes() for name in ("photo.jpg", "progressive.jpg"))
    clear = bytearray(png_of(levels("u1", 1), before=chunk(b"tRNS", b"\0\0")))
    clear[clear.index(b"tRNS") + 5] ^= 1
    return {
        "a missing scan": progressive[: progressive.rindex(b"\xff\xda")] + b"\xff\xd9",
        "a scan that ends early": photo[:9000] + photo[9000:12000] + photo[9000:],
        "a scan that is cut short": photo[:9000] + b"\xff\xd9",
        "a wrong checksum": bytes(clear),
        "too few rows": png_of_rows([bytes(7)] * 4, 5, 7),
        "an empty row of gigabytes": png_of_rows([b""], 1, 1 << 28, depth=16, colour=6),
    }


@pytest.mark.parametrize("damage", damaged_images())
def test_a_damaged_image_is_an_error(mi_run, save_model, damage):
    path = save_model(identity_model("u1", ANY_RGB))
    mi_run.refuses(path, "-i", "-", stdin=damaged_images()[damage], code=3, saying="cannot decode")


def test_zeros_at_the_end_of_a_jpeg_are_no_damage(read):
    whole = (IMAGES / "grey.jpg").read_bytes()
    found = read(whole[:-2] + bytes(100) + whole[-2:], "i4", ANY_RGB)
    np.testing.assert_allclose(found, EXPECTED["grey.jpg"].astype(int), atol=1)
