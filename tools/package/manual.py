"""Makes a man page: manual.py BUCKETFS TEMPLATE OUTPUT.

A template is roff, in which these lines are replaced, so that no list is kept twice:

    @synopsis            every command's usage, from `bucketfs help`
    @commands            every command's help
    @mount-options       the options in `bucketfs help mount`
    @tables PAGE HEAD    the tables of docs/PAGE whose first column is headed HEAD
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
ESCAPES = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "~": r"\(ti"}


def escape(text: str) -> str:
    return "".join(ESCAPES.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def prose(text: str) -> str:
    """A line of roff, from Markdown's code spans and links. It never begins as a request does."""
    pieces = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", text).split("`")
    line = "".join(bold(piece) if i % 2 else escape(piece) for i, piece in enumerate(pieces))
    return rf"\&{line}" if line.startswith(".") else line


def ask(program: str, *words: str) -> str:
    return subprocess.run([program, *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def usages(program: str) -> list[tuple[str, str]]:
    """Each command's name and arguments."""
    return re.findall(r"^  bucketfs (\w+) ?(.*)", ask(program, "help"), re.MULTILINE)


def synopsis(program: str) -> Iterator[str]:
    for name, arguments in usages(program):
        yield from (f'.SY "bucketfs {name}"', *filter(None, [escape(arguments)]), ".YS")


def help_paragraph(text: str) -> Iterator[str]:
    """Help is prose, or a list whose terms are indented by two spaces."""
    if not text.startswith("  "):
        yield ".PP"
    for line in text.splitlines():
        if item := re.fullmatch(r"  (\S.*?)  +(.*)", line):
            yield from (".TP", bold(item[1]), prose(item[2]))
        else:
            yield prose(line.strip())


def commands(program: str) -> Iterator[str]:
    for name, _ in usages(program):
        if name not in ("help", "version"):
            yield f".SS {name}"
            _, summary, *paragraphs = ask(program, "help", name).split("\n\n")
            yield prose(summary)
            for paragraph in paragraphs:
                yield from help_paragraph(paragraph)


def mount_options(program: str) -> Iterator[str]:
    for paragraph in ask(program, "help", "mount").split("\n\n"):
        if re.match(r"  \w", paragraph):
            yield from help_paragraph(paragraph)


def cells(line: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def table_row(heads: list[str], row: list[str]) -> Iterator[str]:
    """The first cell is the term. Of several others, each is shown after its column's head."""
    yield from (".TP", prose(row[0]))
    filled = [(head, cell) for head, cell in zip(heads[1:], row[1:]) if cell]
    for index, (head, cell) in enumerate(filled):
        if index > 0:
            yield ".br"
        yield prose(cell) if len(heads) == 2 else rf"\fI{escape(head)}:\fR {prose(cell)}"
    if not filled:
        yield r"\&"


def tables(page: str, first_head: str) -> Iterator[str]:
    for table in re.findall(r"(?:^\|.*\n)+", (DOCS / page).read_text("utf-8"), re.MULTILINE):
        heads, _, *rows = map(cells, table.splitlines())
        if heads[0] == first_head:
            for row in rows:
                yield from table_row(heads, row)


def expand(program: str, line: str) -> list[str]:
    if not line.startswith("@"):
        return [line]
    name, *arguments = line[1:].split(" ", 2)
    from_help = {"synopsis": synopsis, "commands": commands, "mount-options": mount_options}
    lines = list(tables(*arguments) if name == "tables" else from_help[name](program))
    if not lines:
        sys.exit(f"manual.py: '{line}' finds nothing; has the help or the page changed its form?")
    return lines


def main(program: str, template: str, output: str) -> None:
    source = Path(template).read_text("utf-8").replace("@version@", ask(program, "version").strip())
    lines = [made for line in source.splitlines() for made in expand(program, line)]
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
