"""Fails if one of the named C++ sources uses a name from another source's anonymous namespace.

The build compiles a target's sources together. A private name in one can then hide a header's name
from the next, with no word from the compiler. Run scripts/lint, which prepares build/lint.
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

from zoo.lint_commands import sources_of

PRIVATE = 'namedDecl(isInAnonymousNamespace(), hasDeclContext(namespaceDecl())).bind("private")'
OURS = "unless(isExpansionInSystemHeader())"
QUERIES = (
    "set traversal IgnoreUnlessSpelledInSource",
    f"match declRefExpr({OURS}, to({PRIVATE}))",
    f"match typeLoc({OURS}, loc(qualType(hasDeclaration({PRIVATE}))))",
)


def faults_in(unit: str) -> set[str]:
    command = ["clang-query-22", "-p", "build/lint", "--extra-arg=-w", unit]
    command += [f"-c={query}" for query in QUERIES]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    faults = set()
    for match in output.split("Match #")[1:]:
        declared = re.search(r'^(.+\.cpp):(\d+):\d+: note: "private"', match, re.MULTILINE)
        used = re.search(r'^(.+):(\d+):\d+: note: "root"', match, re.MULTILINE)
        if declared and used and declared[1] != used[1]:
            faults.add(f"{used[1]}:{used[2]}: rename what {declared[1]}:{declared[2]} declares")
    return faults


def main() -> None:
    named = {str(Path(name).resolve()) for name in sys.argv[1:]}
    entries = json.loads(Path("build/compile_commands.json").read_text())
    members = {entry["file"]: sources_of(entry["file"]) for entry in entries}
    units = [unit for unit, sources in members.items() if sources[1:] and named & set(sources)]
    with ThreadPoolExecutor(cpu_count()) as pool:
        faults = sorted(fault for found in pool.map(faults_in, units) for fault in found)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
