"""The table of every gallery example against every cuda.core release tried."""

from docutils import nodes
from sphinx import addnodes

from cuda_core_docs.records import State
from cuda_core_docs.records.compatibility import current_trial
from cuda_core_docs.sphinxext.catalog import Catalog
from cuda_core_docs.sphinxext.recorded.provenance import TRIAL_WORDS
from cuda_core_docs.sphinxext.tables import table

UNTRIED = "not tried"


def link_to(state: State, docname: str) -> addnodes.pending_xref:
    return addnodes.pending_xref(
        "",
        nodes.inline(text=state.example.title),
        refdomain="std",
        reftype="doc",
        reftarget=f"/{state.example.docname}",
        refdoc=docname,
        refexplicit=False,
        refwarn=True,
    )


def compatibility_table(catalog: Catalog, docname: str) -> list[nodes.Element]:
    """Return the table, and under it the error behind each failure."""
    versions = [*catalog.compatibility, catalog.project.pin]
    rows, failures = [], nodes.bullet_list(classes=["trial-failures"])
    passed = dict.fromkeys(versions, 0)
    for state in catalog.scripts:
        words = []
        errors: dict[str, list[str]] = {}
        for version, results in catalog.compatibility.items():
            trial = current_trial(results, state.example)
            words.append(TRIAL_WORDS[trial.status] if trial else UNTRIED)
            if trial and trial.status == "failed":
                errors.setdefault(trial.detail, []).append(version)
        words.append("passed" if state.ran else "not run" if state.record else UNTRIED)
        for version, word in zip(versions, words, strict=True):
            passed[version] += word == "passed"
        marks = [nodes.inline(text=w, classes=[nodes.make_id(w)]) for w in words]
        rows.append([link_to(state, docname), *marks])
        for error, failed in errors.items():
            line = nodes.paragraph("", "", link_to(state, docname))
            line += [nodes.Text(f", {', '.join(failed)}: "), nodes.literal(text=error)]
            failures += nodes.list_item("", line)

    totals = [f"Passed, of {len(rows)}", *map(str, passed.values())]
    bold = [nodes.strong(text=total) for total in totals]
    result: list[nodes.Element] = [
        table(["Example", *versions], [bold, *rows], "trials")
    ]
    if failures.children:
        result += [nodes.rubric(text="The first error in each failure"), failures]
    return result
