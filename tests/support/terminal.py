"""Runs a command whose output goes to a terminal."""

import contextlib
import os
import pty
import subprocess


def on_terminal(command, stdin=b"", **environment):
    """The exit code, and all that the command shows."""
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    streams = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(command, env=environment, **streams) as process:
        os.close(terminal)
        process.stdin.write(stdin)
        process.stdin.close()
        shown = b""
        # A terminal hands on what it is given in pieces, and fails to read once it has no more.
        with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):
            while piece := reader.read(4096):
                shown += piece
    return process.returncode, shown.decode()
