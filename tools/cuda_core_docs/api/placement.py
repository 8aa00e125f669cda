"""Which task page of the reference lists each public name.

A page places names with a directive, one full name a line::

    ```{api-table}
    cuda.core.Stream
    cuda.core.StreamOptions
    ```

With the option ``:page: NAME`` they share one generated page.
"""

import re
from dataclasses import dataclass

from cuda_core_docs.errors import UserError
from cuda_core_docs.project import Project

TABLE = re.compile(r"^```\{api-table\}[ \t]*\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHARED_PAGE = re.compile(r"^:page:\s+(\S+)\s*$", re.MULTILINE)
NAME = re.compile(r"^\s*(\w\S*)", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    docname: str
    shared_page: str | None = None


def read_places(project: Project) -> dict[str, Place]:
    """Return the place of each name, in the order of its page."""
    places: dict[str, Place] = {}
    for path in sorted((project.source / "reference").glob("[!.]*.md")):
        for table in TABLE.findall(path.read_text(encoding="utf-8-sig")):
            shared = SHARED_PAGE.search(table)
            place = Place(f"reference/{path.stem}", shared[1] if shared else None)
            for name in NAME.findall(table):
                if name in places:
                    raise UserError(
                        f"{project.relative(path)}: {name} is already listed in "
                        f"{places[name].docname}.md. List it once, and link to it."
                    )
                places[name] = place
    return places
