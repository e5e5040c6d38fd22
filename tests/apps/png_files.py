"""Writes PNG files chunk by chunk, as the specification lays them out."""

import struct
import zlib

import numpy as np

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_of_rows(rows, height, width, depth=8, colour=0, interlace=0, before=b"", after=b""):
    """`before` and `after` are chunks that go on either side of the pixels."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows), 1))
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + after + chunk(b"IEND", b"")


def png_of(pixels, **options):
    """`pixels` is uint8 or uint16 [height, width, channels]."""
    height, width, channels = pixels.shape
    rows = [row.tobytes() for row in pixels.astype(pixels.dtype.newbyteorder(">"))]
    options = {"colour": COLOUR_TYPES[channels], **options}
    return png_of_rows(rows, height, width, 8 * pixels.itemsize, **options)


def depth_and_channels(png):
    return png[24], {colour: count for count, colour in COLOUR_TYPES.items()}[png[25]]


def exif(orientation, order=">", kind=3, layout="H"):
    """Exif data with one entry, of this TIFF type, whose values `struct` packs by `layout`."""
    values = struct.pack(order + layout, *np.ravel(orientation).tolist())
    count = 1 if kind in (5, 10) else len(layout)
    field = values.ljust(4, b"\0") if len(values) <= 4 else struct.pack(order + "I", 26)
    entry = struct.pack(order + "HIHHHI", 42, 8, 1, 0x112, kind, count) + field
    return (b"MM" if order == ">" else b"II") + entry + bytes(4) + values
