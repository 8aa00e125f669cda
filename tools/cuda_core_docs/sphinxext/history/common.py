"""What the history's directives share: the loaded history, and ways to name things."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from docutils import nodes
from sphinx.config import Config
from sphinx.util.docutils import SphinxDirective

from cuda_core_docs.api.history.timeline import History, Life, load_history, short
from cuda_core_docs.api.inventory import inherited_names, public_api
from cuda_core_docs.project import Project

ROOT = "cuda.core."


def get_project(config: Config) -> Project:
    return Project(Path(config.api_history_key[0]))


def get_history(config: Config) -> History:
    return _load(*config.api_history_key)


@lru_cache(maxsize=1)
def _load(root: str, digest: str) -> History:
    project = Project(Path(root))
    return load_history(project.api_history, project.pin, public_api())


def label(name: str) -> str:
    """Shorten a name to what follows ``cuda.core`` or its old namespace."""
    return name.removeprefix(ROOT).removeprefix("experimental.")


def link(life: Life, text: str) -> str:
    """Spell in Markdown a link to today's entry, or plain code if there is none."""
    return _link(life.name if life.alive else "", text)


def link_all(lives: Iterable[Life]) -> str:
    return ", ".join(link(life, short(life.name)) for life in lives)


def link_advice(text: str) -> str:
    """Link each full name in a sentence of ``renames.toml``."""
    return re.sub(
        r"`(cuda\.core\.[\w.]+)`",
        lambda found: _link(found[1], label(found[1])),
        text,
    )


def _link(name: str, text: str) -> str:
    name = inherited_names().get(name, name)
    return f"{{py:obj}}`{text} <{name}>`" if name in public_api() else f"`{text}`"


class HistoryDirective(SphinxDirective):
    """A directive for a MyST page, which may add sections to it."""

    def section(
        self, title: str, text: str = "", *, code: bool = False
    ) -> nodes.section:
        heading = nodes.literal(text=title) if code else nodes.Text(title)
        section = nodes.section(classes=["api-history-section"])
        section += nodes.title("", "", heading)
        section["ids"].append(nodes.make_id(title))
        self.set_source_info(section)
        section += self.parse_text_to_nodes(text)
        return section
