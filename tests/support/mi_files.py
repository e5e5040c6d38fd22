"""Takes .mi files apart and puts them together again, by what mi(5) says."""

import ctypes
import struct
from dataclasses import dataclass

SIGNATURE = b"\x89MIF\r\n\x1a\n"
GRAPH, WEIGHTS, BLOCK_CHECKSUMS = 1, 2, 3
REQUIRED = 1

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
_xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
_xxh3.restype = ctypes.c_uint64


def checksum(data):
    return struct.pack("<Q", _xxh3(bytes(data), len(data)))


def block_checksums(weights):
    return b"".join(checksum(weights[at : at + 16384]) for at in range(0, len(weights), 16384))


@dataclass
class Section:
    kind: int
    flags: int
    data: bytearray


def take_apart(file):
    count, table_offset = struct.unpack_from("<12xI8xQ", file)
    rows = struct.iter_unpack("<IIQQ8x", file[table_offset : table_offset + 32 * count])
    return [Section(kind, flags, bytearray(file[at : at + size])) for kind, flags, at, size in rows]


def put_together(sections, version=1, features=0, edit_table=lambda table: None):
    """A file with correct checksums. `edit_table` may change the table before it gets its own."""
    body, table = b"", bytearray()
    for section in sections:
        table += struct.pack(
            "<IIQQ", section.kind, section.flags, 64 + len(body), len(section.data)
        )
        table += checksum(section.data)
        body += section.data + bytes(-len(section.data) % 64)
    edit_table(table)
    header = SIGNATURE + struct.pack("<IIQQ24x", version, len(sections), features, 64 + len(body))
    return header + checksum(header) + body + table + checksum(table)
