"""Writes small .pnnx.param and .pnnx.bin files."""

import struct
import zipfile
import zlib


def param_text(*lines):
    """Adds the two lines of the header to these operators."""
    operands = sum(int(line.split()[3]) for line in lines)
    return "\n".join(["7767517", f"{len(lines)} {operands}", *lines, ""])


def write_classic(path, weights, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, array in weights.items():
            archive.writestr(name, array.tobytes())


def write_zip64(path, weights):
    """As current pnnx does: every size, offset and count is in a Zip64 record, however small."""
    unset = 0xFFFFFFFF
    entries = directory = b""
    for text, array in weights.items():
        name, data = text.encode(), array.tobytes()
        extra = struct.pack("<HHQQQI", 1, 28, len(data), len(data), len(entries), 0)
        fields = struct.pack("<10xIIIHH", zlib.crc32(data), unset, unset, len(name), len(extra))
        directory += b"PK\1\2\0\0" + fields + struct.pack("<2xH6xI", 0xFFFF, unset) + name + extra
        entries += b"PK\3\4" + fields + name + extra + data
    counts = [len(weights)] * 2
    end = b"PK\6\6" + struct.pack("<Q12xQQQQ", 44, *counts, len(directory), len(entries))
    locator = b"PK\6\7" + struct.pack("<IQI", 0, len(entries) + len(directory), 1)
    path.write_bytes(entries + directory + end + locator + b"PK\5\6" + b"\xff" * 16 + b"\0\0")


def write_model(folder, text, weights=None, write_archive=write_zip64):
    param = folder / "model.pnnx.param"
    param.write_bytes(text.encode())
    write_archive(param.with_suffix(".bin"), weights or {})
    return param


def type_of(array):
    kind = "bool" if array.dtype == bool else f"{array.dtype.kind}{array.dtype.itemsize * 8}"
    return f"({','.join(map(str, array.shape))}){kind}"


def one_operator(folder, operator, *inputs, outputs=1, **weights):
    """`operator` is a type and then its settings. Its operands are x0, x1, ... and y0, y1, ..."""
    kind, _, settings = operator.partition(" ")
    sources = " ".join(f"x{index}" for index in range(len(inputs)))
    names = " ".join(f"y{index}" for index in range(outputs))
    settings += "".join(f" @{key}={type_of(array)}" for key, array in weights.items())
    text = param_text(
        *(f"pnnx.Input in{i} 0 1 x{i} #x{i}={type_of(x)}" for i, x in enumerate(inputs)),
        f"{kind} op {len(inputs)} {outputs} {sources} {names} {settings}",
        f"pnnx.Output output {outputs} 0 {names}",
    )
    return write_model(folder, text, {f"op.{key}": array for key, array in weights.items()})
