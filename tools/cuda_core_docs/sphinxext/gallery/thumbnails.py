"""A thumbnail for each example: its own picture, or else its section's card."""

from collections import Counter
from html import escape
from pathlib import Path

from PIL import Image, ImageOps

from cuda_core_docs.project import Project
from cuda_core_docs.records import State
from cuda_core_docs.sphinxext.catalog import Catalog, write_if_changed
from cuda_core_docs.sphinxext.recorded.figures import picture_of

SIZE = (520, 325)
PLAIN_CARD = Path(__file__).parent / "card.svg"
CARD_LINES, CARD_WIDTH = 3, 30


def make_thumbnails(catalog: Catalog) -> dict[str, Path]:
    project = catalog.project
    apis = {state.example.name: _apis(state) for state in catalog.scripts}
    popularity = Counter(api for used in apis.values() for api in used)
    thumbnails = {}
    for state in catalog.scripts:
        name = state.example.name
        # The APIs that few others use are what this example is about.
        own = sorted(apis[name], key=lambda api: (popularity[api], api))
        thumbnails[name] = _from_figure(project, state) or _card(project, state, own)
    return thumbnails


def _from_figure(project: Project, state: State) -> Path | None:
    figures = [f for cell in state.ran.cells for f in cell.figures] if state.ran else []
    if not figures:
        return None
    chosen = figures[min(state.example.needs.thumbnail, len(figures)) - 1]
    picture = picture_of(project, chosen)
    if picture is None or picture.suffix == ".svg":
        return picture
    small = project.cache / "figures" / f"{picture.stem}.webp"
    if not small.exists():
        small.parent.mkdir(parents=True, exist_ok=True)
        with Image.open(picture) as image:
            ImageOps.contain(image.convert("RGB"), SIZE).save(small, quality=80)
    return small


def _apis(state: State) -> set[str]:
    """Return the short names, such as ``Stream.wait``, of the APIs that it used."""
    names = set()
    for cell in state.ran.cells if state.ran else ():
        for use in cell.uses:
            *_, owner, member = use.split(".")
            names.add(f"{owner}.{member}" if owner[0].isupper() else member)
    return {name for name in names if len(name) <= CARD_WIDTH}


def _card(project: Project, state: State, apis: list[str]) -> Path:
    design = state.example.path.with_name("card.svg")
    svg = (design if design.exists() else PLAIN_CARD).read_text(encoding="utf-8-sig")
    lines = "".join(
        f'<text x="22" y="{164 + 30 * row}" font-family="Menlo,Consolas,monospace" '
        f'font-size="19" fill="#fff">{escape(line)}</text>'
        for row, line in enumerate(apis[:CARD_LINES] or [state.example.path.name])
    )
    path = project.cache / "figures" / f"{state.example.name}.card.svg"
    write_if_changed(path, svg.replace("</svg>", f"{lines}</svg>"))
    return path
