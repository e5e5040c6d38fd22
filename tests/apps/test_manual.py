"""The man pages and the shells' completions keep up with the tools' flags."""

import os
import re
import subprocess

import pytest
from support.manual import HELPS, TOOLS
from support.tools import BIN, ROOT, Tool

# Each shell completes the last of its arguments, and prints what it would offer.
BASH = """
source completions/mini-infer.bash
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_mini_infer "$1" "${@: -1}" "${@: -2:1}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
ZSH = """
_arguments() { print -rl -- "$@" }
compadd() { shift; print -rl -- "$@" }
words=("$@") CURRENT=$#
() { source completions/_mini-infer }
"""


def offers(shell, *words):
    script = {"bash": BASH, "zsh": ZSH}[shell]
    environment = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    command = [shell, "-c", script, shell, *words]
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True).splitlines()


def flags_of(*command):
    tool, *subcommand = command
    listing = Tool(tool)(*subcommand, "--help").text.split("Examples:")[0]
    terms = [line.split("  ")[1] for line in listing.splitlines() if line.startswith("  -")]
    return {word.rstrip(",") for term in terms for word in term.split() if word.startswith("-")}


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_shows_its_version_and_examples(name):
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", Tool(name)("--version").text)
    assert f"{name} " in Tool(name)("--help").text.split("Examples:")[1]


@pytest.mark.parametrize("name", TOOLS)
def test_a_man_page_has_an_entry_for_each_flag_and_for_no_other(name):
    page = re.sub(r"\\f.", " ", (ROOT / "man" / f"{name}.1").read_text()).replace("\\-", "-")
    entries = " ".join(re.findall(r"^\.TP\n(.*)", page, re.MULTILINE))
    listed = {*re.findall(r"(?<![\w-])(--[a-z0-9-]+|-[A-Za-z])", entries)}
    helps = [command.split() for command in HELPS if command.startswith(name)]
    assert listed == {flag for command in helps for flag in flags_of(*command)}


def test_the_help_of_mi_run_lists_every_flag_under_a_heading(mi_run):
    groups = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", mi_run("--help").text, re.MULTILINE))
    headings = {
        flag: heading
        for heading, entries in groups.items()
        for flag in re.findall(r"^  (?:-\w, )?(--[\w-]+)", entries, re.MULTILINE)
    }
    assert set(headings) == {flag for flag in flags_of("mi-run") if flag.startswith("--")}
    assert [headings[flag] for flag in ("--input", "--top", "--batch", "--profile", "--help")] == [
        "Inputs",
        "Outputs",
        "Streams of records",
        "Profiling and debugging",
        "General",
    ]


@pytest.mark.parametrize("command", HELPS)
def test_both_shells_offer_every_flag(command):
    words = command.split()
    assert {*offers("bash", *words, "-")} == flags_of(*words) >= {"-q", "--help"}
    if command != "mi-bench":
        specs = offers("zsh", *words, "-")
        assert {spec[1:].split("[")[0] for spec in specs if spec[1] == "-"} == flags_of(*words)


def test_both_shells_offer_subcommands_and_choices():
    assert offers("bash", "mi-bench", "") == offers("zsh", "mi-bench", "") == ["gemm", "model"]
    assert offers("bash", "mi-bench", "gemm", "--layout", "n") == ["nn", "nt"]
    assert any(spec.endswith("(nn nt tn tt)") for spec in offers("zsh", "mi-bench", "gemm", "-"))
