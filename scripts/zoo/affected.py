"""Of the C++ sources named on standard input, prints those that the changes since a commit reach.

An #include is taken for every file whose path ends in that name, whatever the conditions around it.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

# A change to one of these can alter what is said of any source.
SETTINGS = (".clang-tidy", "CMakeLists.txt", "CMakePresets.json", ".cmake", ".fbs", "scripts/lint")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<](?:\.\./)*(.+?)[">]', re.MULTILINE)


def paths_from_git(*arguments: str) -> list[str]:
    return subprocess.check_output(["git", *arguments], text=True).splitlines()


def reached_by(changed: list[str], files: list[str]) -> set[str]:
    includers = defaultdict(list)
    for file in files:
        if file.endswith((".h", ".cpp", ".cu")) and Path(file).exists():
            for name in INCLUDE.findall(Path(file).read_text()):
                includers[name].append(file)
    reached: set[str] = set()
    waiting = list(changed)
    while waiting:
        if (file := waiting.pop()) in reached:
            continue
        reached.add(file)
        parts = file.split("/")
        for first in range(len(parts)):
            waiting += includers["/".join(parts[first:])]
    return reached


def main() -> None:
    new = paths_from_git("ls-files", "--others", "--exclude-standard")
    changed = paths_from_git("diff", "--name-only", "--no-renames", sys.argv[1]) + new
    reaches_all = any(name.endswith(SETTINGS) for name in changed)
    reached = reached_by(changed, paths_from_git("ls-files") + new)
    for source in sys.stdin.read().split():
        if reaches_all or source in reached:
            print(source)


if __name__ == "__main__":
    main()
