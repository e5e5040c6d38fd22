"""Rewrites the build's compile_commands.json for clang-tidy, from standard input to output.

Each source gets a command of its own too, though the build compiles a target's sources together. So
the linter also finds a missing #include. The commands of .cu files compile the host form.
"""

import json
import re
import sys
from pathlib import Path

GCC_ONLY = re.compile(r" -(fvect-cost-model|Wno-restrict|Wno-maybe-uninitialized)\S*")


def sources_of(file: str) -> list[str]:
    if Path(file).parent.name != "Unity":
        return [file]
    return re.findall(r'#include "(.+)"', Path(file).read_text())


def main() -> None:
    entries = [
        {
            "directory": entry["directory"],
            "file": source,
            "command": GCC_ONLY.sub("", entry["command"]).replace(entry["file"], source),
        }
        for entry in json.load(sys.stdin)
        for source in dict.fromkeys([entry["file"], *sources_of(entry["file"])])
    ]
    json.dump(entries, sys.stdout)


if __name__ == "__main__":
    main()
