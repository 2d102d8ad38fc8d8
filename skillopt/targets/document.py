"""A Markdown file as its parts. Nothing is normalised: `frontmatter + body` is the file."""

import re
from dataclasses import dataclass
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token

from skillopt.targets.frontmatter import Frontmatter, read_frontmatter

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# Skills use tags such as <example> as plain text, so they must not hide the headings that follow them.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable("inline")


@dataclass(frozen=True)
class Section:
    heading: str  # without its #s; empty, at level 0, for text before the first heading
    level: int
    text: str  # the heading's line and all up to the next heading of any level
    start: int  # offset in the file


@dataclass(frozen=True)
class Document:
    header: Frontmatter
    body: str
    sections: list[Section]
    fenced_blocks: list[str]  # what is between the fences, with \n line ends

    @property
    def frontmatter(self) -> str:
        return self.header.text

    @property
    def description(self) -> str:
        return self.header.get("description")


def parse(text: str) -> Document:
    header = read_frontmatter(text)
    body = text[len(header.text) :]
    lines = split_lines(body)
    tokens = _tokens(lines)
    offsets = list(accumulate(map(len, lines), initial=len(header.text)))
    headings = [
        (tokens[index + 1].content, int(token.tag[1]), offsets[token.map[0]])
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    if text[len(header.text) : headings[0][2] if headings else None].strip():
        headings.insert(0, ("", 0, len(header.text)))
    ends = [start for _, _, start in headings[1:]] + [len(text)]
    sections = [
        Section(heading, level, text[start:end], start)
        for (heading, level, start), end in zip(headings, ends, strict=False)
    ]
    return Document(header, body, sections, [token.content for token in tokens if token.type == "fence"])


def without_heading(section: Section) -> str:
    lines = split_lines(section.text)
    heading = _tokens(lines)[0].map if section.level else None
    return "".join(lines[heading[1] if heading else 0 :])


def paragraph_starts(text: str) -> list[int]:
    """The offset of each heading and paragraph. A list or a block of code goes with the paragraph before it."""
    lines = split_lines(text)
    offsets = list(accumulate(map(len, lines), initial=0))
    blocks = [(token.type, token.map[0]) for token in _tokens(lines) if token.level == 0 and token.map]
    return [
        offsets[line]
        for number, (kind, line) in enumerate(blocks)
        if kind == "paragraph_open" or number == 0 or blocks[number - 1][0] == "heading_open"
    ]


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only the line ends that Markdown knows."""
    return _LINE.findall(text)


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def _tokens(lines: list[str]) -> list[Token]:
    tokens = _MARKDOWN.parse("".join(lines))
    if tokens and (last := tokens[-1]).type == "fence" and last.map:
        opened, end = last.map
        if len(split_lines(last.content)) == end - opened - 1:
            # A fence that never closes is a slip of the author's, who still means the headings below it.
            return _MARKDOWN.parse("".join([*lines[:opened], " \n", *lines[opened + 1 :]]))
    return tokens
