"""The examples in a Markdown page, and their marks. docs/contributing.md gives the convention."""

import re
import subprocess
from dataclasses import dataclass

LANGUAGES = {"sh", "bash", "shell", "console", "sql"}
MARKS = {"given", "not run", "runs until", "runs in"}
MARK = re.compile(r"<!-- ([a-z ]+):\s((?:(?!-->).)*?)\s*-->\s*", re.DOTALL)
BLOCK = re.compile(
    rf"^(?P<marks>(?:{MARK.pattern})*)(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.DOTALL | re.MULTILINE,
)
# What would reach past the test's own folder: root, a URL or an absolute path.
OUTSIDE = re.compile(r"""\bsudo\b|\bsystemctl\b|://|(?:^|[\s'"=<>])/(?!dev/)\w""")


@dataclass
class Example:
    place: str  # page:line
    language: str
    text: str
    marks: dict

    def commands(self):
        """(command, what it prints) for each. Only a transcript says what; elsewhere it is None."""
        found, lines = [], self.text.splitlines(keepends=True)
        is_transcript = self.language == "console"
        while lines:
            assert not is_transcript or lines[0].startswith("$ "), f"{self.place}: no `$ `"
            command = lines.pop(0).removeprefix("$ " if is_transcript else "")
            while lines and not is_whole(command):
                command += lines.pop(0).removeprefix("> " if is_transcript else "")
            printed = "" if is_transcript else None
            while is_transcript and lines and not lines[0].startswith("$ "):
                printed += lines.pop(0)
            found.append((command, printed))
        return found


def is_whole(command):
    verdict = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return not verdict.stderr and not command.endswith("\\\n")


def read_examples(name, page):
    found = []
    for block in BLOCK.finditer(page):
        place = f"{name}:{page.count(chr(10), 0, block.start('language')) + 1}"
        marks = dict(MARK.findall(block["marks"]))
        assert set(marks) <= MARKS and all(marks.values()), f"{place}: a mark is unknown or empty"
        if block["language"] in LANGUAGES:
            text = re.sub(rf"(?m)^{block['indent']}", "", block["text"])
            found.append(Example(place, block["language"], text, marks))
    return found


def agrees(transcript, printed):
    """`...` stands for any text within a line, or alone on its line for any lines."""
    pattern = ""
    for line in transcript.splitlines():
        parts = map(re.escape, line.rstrip().split("..."))
        pattern += r"(?:.*\n)*" if line.strip() == "..." else ".*".join(parts) + r" *\n"
    ended = printed if printed.endswith("\n") or not printed else printed + "\n"
    return re.fullmatch(pattern, ended.expandtabs() if "\t" not in transcript else ended) is not None
