"""The shared libraries, as the dynamic linker sees them."""

import re
import subprocess
from collections import defaultdict

from support.tools import BIN


def test_no_function_is_defined_in_two_libraries():
    """Callers would get whichever was loaded first."""
    homes = defaultdict(list)
    for library in (BIN.parent / "lib" / "mini-infer").glob("lib*.so"):
        for line in subprocess.check_output(["nm", "-D", library], text=True).splitlines():
            *_, kind, symbol = line.split()
            if kind == "T":
                homes[symbol].append(library.name)
    assert homes
    assert {symbol: names for symbol, names in homes.items() if len(names) > 1} == {}


def test_no_program_or_library_searches_a_relative_folder():
    """To the loader, an empty entry is the current folder."""
    files = [*BIN.glob("mi-*"), *(BIN.parent / "lib" / "mini-infer").glob("*.so")]
    assert files
    for file in files:
        headers = subprocess.check_output(["readelf", "-d", file], text=True)
        (path,) = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", headers)
        assert all(entry.startswith(("$ORIGIN", "/")) for entry in path.split(":")), (file, path)
