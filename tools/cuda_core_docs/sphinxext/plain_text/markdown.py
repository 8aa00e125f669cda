"""Turn a page's HTML, which holds its recorded output, into Markdown."""

import re
from itertools import islice
from typing import Any
from urllib.parse import quote

from bs4 import Tag
from markdownify import MarkdownConverter

# Highlighting is most of a page's markup, so dropping it first is what makes this fast.
DECORATION = re.compile(
    r'</?span\b[^<>]*>|<a class="headerlink".*?</a>|<button\b.*?</button>', re.DOTALL
)
OWN_ANCHOR = re.compile(r'(<a [^<>]*href=")#')
DOWNLOAD = '<a class="reference download'  # Only CSS keeps these links apart.
CAPTIONS = {"printed": "Output:\n\n", "raised": "Raised:\n\n"}


def has_copy(page: str) -> bool:
    """API entries have none, as `help()` gives their docstrings as text."""
    return not page.startswith("reference/generated/") and page != "gallery/index"


def to_markdown(page: str, body: str) -> str:
    converter = _Converter(heading_style="ATX", bullets="-")
    html = DECORATION.sub("", body).replace(DOWNLOAD, f" {DOWNLOAD}")
    # The anchors exist only in the HTML, which lies beside the copy.
    name = quote(page.rpartition("/")[2])
    html = OWN_ANCHOR.sub(rf"\g<1>{name}.html#", html)
    text: str = converter.convert(html)
    return f"{text.strip()}\n"


class _Converter(MarkdownConverter):
    def convert_pre(self, el: Tag, text: str, parent_tags: Any) -> str:
        code = el.get_text().removeprefix("\n").rstrip()
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
        boxes = list(islice(el.parents, 2))
        classes = " ".join(c for box in boxes for c in box.get_attribute_list("class"))
        language = re.search(r"highlight-(\S+)", classes)
        caption = CAPTIONS.get(str(boxes[0].get("data-kind")), "")
        name = language[1] if language else "text"
        return f"\n\n{caption}{fence}{name}\n{code}\n{fence}\n\n"
