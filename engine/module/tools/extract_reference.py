#!/usr/bin/env python3
"""Extract each opcode's encoding, name and immediates from the reference interpreter.

Usage: extract_reference.py CLONE > engine/module/tests/reference-opcodes.tsv

CLONE is a clone of https://github.com/WebAssembly/spec, bare or not, that has the pinned commit.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

COMMIT = "285a9032950cbad6a9f84de11183008e286092a2"

# The calls with which the decoder reads an immediate, and the word for each in the output.
READERS = {
    "vec (at idx) s": "index*",
    "vec (at catch) s": "catch*",
    "vec valtype s": "valtype*",
    "repeat 16 laneidx s": "lane*16",
    "blocktype s": "blocktype",
    "heaptype s": "heaptype",
    "memop s": "memarg",
    "laneidx s": "lane",
    "idx s": "index",
    "u32 s": "index",
    "byte s": "byte",
    "s32 s": "i32",
    "s64 s": "i64",
    "f32 s": "f32",
    "f64 s": "f64",
    "v128 s": "v128",
}
READER = re.compile("|".join(rf"\b{re.escape(call)}\b" for call in READERS))
ARM = re.compile(r"^( +)\| ((?:0x[0-9a-f]+l?(?: \| )?)+|[a-z])(?: as \w+)? ->", re.MULTILINE)


@dataclass(frozen=True)
class Keyword:
    """What the lexer says of a keyword."""

    text: str
    alignment: str


def source(clone: str, path: str) -> str:
    """One file at the pinned commit."""
    command = ["git", "-C", clone, "show", f"{COMMIT}:interpreter/{path}"]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def keywords(lexer: str) -> dict[str, Keyword]:
    """The instruction keywords, by the name of the constructor that the decoder calls."""
    found = {}
    rules = lexer[lexer.index('| "nop"') : lexer.index('| "type"')]
    for rule in re.split(r'\| (?=")', rules)[1:]:
        text, action = rule[1:].split('"', 1)
        constructor = text.replace(".", "_")
        named = re.findall(r"\b[a-z]\w*_\w+", action.replace("of_string", "s"))
        if named and constructor not in named:
            sys.exit(f"the lexer sends {text} to {named}")
        alignment = re.search(r"\(opt a (\d)\)", action)
        found[constructor] = Keyword(text, alignment[1] if alignment else "-")
    return found


def arms(decoder: str) -> Iterator[tuple[str, list[int], str]]:
    """Each arm of the decoder's match on opcodes: its prefix, its codes and its body."""
    text = decoder[decoder.index("let rec instr s") : decoder.index("and instr_block s")]
    parts = ARM.split(text)[1:]
    prefix = "-"
    for indent, patterns, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        codes = [int(code, 16) for code in re.findall(r"0x([0-9a-f]+)", patterns)]
        if "match u32 s" in body:
            prefix = f"{codes[0]:#04x}"
        elif codes and "illegal" not in body:
            yield (prefix if len(indent) > 2 else "-"), codes, body


def facts(clone: str) -> Iterator[str]:
    """One line for each opcode."""
    known = keywords(source(clone, "text/lexer.mll"))
    for prefix, codes, body in arms(source(clone, "binary/decode.ml")):
        if misplaced := re.search(r"misplaced (\w+) opcode", body):
            names = [misplaced[1].lower()]
        else:
            last_lines = body[body.rfind(" in\n") + 1 :] if len(codes) > 1 else body
            code_only = re.sub(r'"[^"]*"|\b(if|then|else|end|end_)\b', "", last_lines)
            words = (word.rstrip("_") for word in re.findall(r"\w+", code_only))
            names = list(dict.fromkeys(word for word in words if word in known.keys() - {"catch"}))
        immediates = " ".join(READERS[call] for call in READER.findall(body)) or "-"
        for code, name in zip(codes, names, strict=True):
            keyword = known[name]
            yield f"{prefix}\t{code:#04x}\t{keyword.text}\t{immediates}\t{keyword.alignment}"


def main() -> None:
    """Print the facts."""
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(f"# Opcodes of WebAssembly/spec's reference interpreter at {COMMIT},")
    print("# written by tools/extract_reference.py: prefix, code, name, immediates, alignment.")
    print("\n".join(facts(sys.argv[1])))


if __name__ == "__main__":
    main()
