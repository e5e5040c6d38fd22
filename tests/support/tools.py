"""Runs the built tools. MI_BIN names their folder, if it is not build/bin."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MI_BIN", ROOT / "build" / "bin")).resolve()


@dataclass
class Finished:
    code: int
    stdout: bytes
    stderr: str

    @property
    def text(self):
        return self.stdout.decode()


class Tool:
    def __init__(self, name):
        self.name = name
        self.path = BIN / name

    def command(self, *arguments):
        return [str(self.path), *map(str, arguments)]

    def run(self, *arguments, stdin=b"", env=None, timeout=300, **options):
        """Runs the tool, however that ends. `env` adds to the environment."""
        process = subprocess.run(
            self.command(*arguments),
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=timeout,
            **options,
        )
        return Finished(process.returncode, process.stdout, process.stderr.decode(errors="replace"))

    def __call__(self, *arguments, code=0, **options):
        """Runs the tool, and expects it to end with `code`."""
        finished = self.run(*arguments, **options)
        assert finished.code == code, f"{self.name} exited {finished.code}: {finished.stderr}"
        return finished

    def refuses(self, *arguments, code, saying="", **options):
        """Expects `code`, no output, and a one-line message that holds `saying`. Returns it."""
        finished = self(*arguments, code=code, **options)
        assert finished.stdout == b""
        assert finished.stderr.startswith(f"{self.name}: ")
        assert finished.stderr.count("\n") == 1, finished.stderr
        assert saying in finished.stderr
        return finished.stderr


def peak_kilobytes(process):
    """Of a running process. Its rusage would count the memory of the process that started it."""
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
