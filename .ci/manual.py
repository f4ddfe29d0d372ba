"""Checks the manual: each link leads somewhere, and each `console` block prints what it shows.

In such a block, a line that starts with `$ ` is a shell command, and the lines after it are what it
prints on both streams. `...` stands for any text, and a last line `[N]` is its exit status, if that
is not 0. Commands run in a folder that has links to the repository's top level.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """The names by which GitHub lets a link reach the page's headings."""
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link {link} leads nowhere"


def wrong_examples(page: Path) -> Iterator[str]:
    blocks = (text for language, text in FENCE.findall(page.read_text()) if language == "console")
    examples = (each for text in blocks for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])
    with tempfile.TemporaryDirectory() as folder:
        for entry in ROOT.iterdir():
            Path(folder, entry.name).symlink_to(entry)
        for example in examples:
            command, _, shown = example.partition("\n")
            ran = subprocess.run(
                ["bash", "-c", command],
                cwd=folder,
                env=os.environ | {"XDG_CACHE_HOME": f"{folder}/cache"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=120,
                check=False,
            )
            printed = ran.stdout + (f"[{ran.returncode}]\n" if ran.returncode else "")
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            has_failed = ran.returncode != 0 and not shown.endswith(f"[{ran.returncode}]\n")
            if has_failed or not doctest.OutputChecker().check_output(shown, printed, flags):
                yield f"`{command}` printed:\n{printed}"


def main() -> int:
    pages = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/**/*.md"))]
    problems = [
        f"{page.relative_to(ROOT)}: {problem}"
        for page in pages
        for problem in [*broken_links(page), *wrong_examples(page)]
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
