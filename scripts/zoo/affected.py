"""Of the C++ sources named on standard input, prints those that the changes since a commit reach.

It asks Ninja which files each object in build/ was made from, so build first.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# A change to one of these can alter what is said of any source.
SETTINGS = (".clang-tidy", "CMakeLists.txt", "CMakePresets.json", ".cmake", ".fbs", "scripts/lint")


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def inputs_of_objects() -> Iterator[set[Path]]:
    for entry in output_of("ninja", "-C", "build", "-t", "deps").split("\n\n"):
        names = (line.strip() for line in entry.splitlines()[1:])
        yield {Path("build", name).resolve() for name in names if not name.startswith("/usr/")}


def main() -> None:
    sources = sys.stdin.read().split()
    names = output_of("git", "diff", "--name-only", sys.argv[1]).splitlines()
    names += output_of("git", "ls-files", "--others", "--exclude-standard").splitlines()
    changed = {Path(name).resolve() for name in names}
    built: set[Path] = set()
    reached: set[Path] = set()
    if not any(name.endswith(SETTINGS) for name in names):
        for inputs in inputs_of_objects():
            built |= inputs
            # The sources that are compiled together share their headers, but not each other.
            has_changed_header = any(path.suffix == ".h" for path in inputs & changed)
            reached |= inputs if has_changed_header else inputs & changed
    for source in sources:
        if Path(source).resolve() not in built - reached:
            print(source)


if __name__ == "__main__":
    main()
