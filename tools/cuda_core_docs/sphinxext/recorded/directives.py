"""Directives that bring recorded code, or marked unrun code, into any page."""

from collections.abc import Callable
from typing import Any, ClassVar

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.util.docutils import SphinxDirective

from cuda_core_docs.errors import UserError
from cuda_core_docs.examples import pick
from cuda_core_docs.project import Project
from cuda_core_docs.sphinxext.catalog import read_catalog
from cuda_core_docs.sphinxext.recorded.cells import render_cell
from cuda_core_docs.sphinxext.recorded.compatibility import compatibility_table
from cuda_core_docs.sphinxext.recorded.dependencies import EVERY, note_shown
from cuda_core_docs.sphinxext.recorded.provenance import run_card
from cuda_core_docs.sphinxext.recorded.unrun import not_run_box

Options = dict[str, Callable[[str], Any]]


class Recorded(SphinxDirective):
    """Show an example's cells, or the ``:cells:`` given, with their output."""

    required_arguments = 1
    option_spec: ClassVar[Options] = {"cells": directives.positive_int_list}

    def run(self) -> list[nodes.Node]:
        catalog = read_catalog(Project(self.env.srcdir.parents[1]))
        note_shown(self.env, catalog, self.arguments[0])
        try:
            examples = [state.example for state in catalog.by_name.values()]
            state = catalog.by_name[pick(examples, self.arguments[0]).name]
        except UserError as error:
            raise self.error(str(error)) from None
        count = len(state.example.cells)
        box = nodes.container(classes=["recorded-excerpt"])
        for number in self.options.get("cells", range(1, count + 1)):
            if number > count:
                raise self.error(f"{state.example.name} has only {count} cells.")
            box += render_cell(catalog.project, state, number - 1)
        box += run_card(catalog, state, brief=True)
        return [box]


class NotRun(SphinxDirective):
    """Show code that the builder can't run, marked with the ``:reason:``."""

    required_arguments = 1
    has_content = True
    option_spec: ClassVar[Options] = {"reason": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        if "reason" not in self.options:
            raise self.error("Say why this code is not run, with :reason:.")
        code = "\n".join(self.content)
        reason, _ = self.parse_inline(self.options["reason"])
        block = nodes.literal_block(code, code, language=self.arguments[0])
        return [not_run_box(block, *reason)]


class CompatibilityTable(SphinxDirective):
    """Show how each gallery example fared with each cuda.core release."""

    def run(self) -> list[nodes.Node]:
        catalog = read_catalog(Project(self.env.srcdir.parents[1]))
        note_shown(self.env, catalog, EVERY)
        return [*compatibility_table(catalog, self.env.docname)]
