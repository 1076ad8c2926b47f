"""The blocks, headings, links and code of each page."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    def starts(self, page: str, words: str) -> bool:
        return self.page == page and self.text.lstrip().startswith(words)

    @property
    def commands(self) -> list[str]:
        """Without their comments. A console block has them after a $, and a CI job after run:."""
        prompt = {"sh": "", "console": r"\$ ", "yaml": " *- run: "}.get(self.language)
        if prompt is None:
            return []
        lines = re.findall(rf"^{prompt}(.*)$", self.text.replace("\\\n", ""), re.MULTILINE)
        parts = [part.strip() for line in lines for part in re.sub(r"(^|\s)#.*", "", line).split(" && ")]
        return [part for part in parts if part]


class Page:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.name = str(file.relative_to(ROOT))
        tokens = MarkdownIt("commonmark").enable("table").parse(file.read_text())
        spans = [span for token in tokens for span in token.children or []]
        self.blocks = [Block(self.name, token.map[0] + 1, token.info, token.content)
                       for token in tokens if token.type in ("fence", "code_block") and token.map]
        self.code = [span.content for span in spans if span.type == "code_inline"]
        self.links = [str(link) for span in spans if (link := span.attrGet("href") or span.attrGet("src"))]
        headings = [title.content for token, title in zip(tokens, tokens[1:]) if token.type == "heading_open"]
        self.anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    def __str__(self) -> str:
        return self.name


PAGES = [Page(file) for file in [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md",
                                 *sorted(ROOT.glob("docs/*.md"))]]


def block_starting(page: str, words: str) -> Block:
    [found] = [block for each in PAGES for block in each.blocks if block.starts(page, words)]
    return found
