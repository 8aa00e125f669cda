"""What the performance pages say of their steps, held against the stored counters."""

import re
from functools import cache
from math import inf

import pytest
from conftest import REPO

from cuda_core_docs.examples import load
from cuda_core_docs.kernels.counters import COUNTERS, value_of
from cuda_core_docs.project import Project
from cuda_core_docs.recording.freshness import get_state

PROJECT = Project(REPO)
PAGES = {
    path.stem: text
    for path in sorted((PROJECT.gallery / "performance").glob("*.py"))
    if "\n# counters = true\n" in (text := path.read_text(encoding="utf-8"))
}
STEP = re.compile(r"# Step (\d+): (.+?)(?=# Step \d+: |\Z)", re.S)
TABLE = re.compile(r"# \.\. counters::\n#    :show: (.+)\n#\n((?:#    .+\n)+)")
# These save time between kernels, and the page says that counters can't show it.
BETWEEN_KERNELS = {"fast_llm_decode": {"3", "4", "5"}}

# The least and the most of one row's counter, as a multiple of another's.
GONE, FAR_LESS, LESS = (0, 0.05), (0, 0.35), (0, 0.9)
QUARTER, HALF, SAME = (0.24, 0.26), (0.4, 0.6), (0.9, 1.1)
MORE, FAR_MORE = (1.02, inf), (1.5, inf)
CHANGES = [
    ("fast_saxpy", "1.", "2.", "load-sectors", FAR_LESS),
    ("fast_saxpy", "1.", "2.", "dram-bytes", FAR_LESS),
    ("fast_saxpy", "2.", "3.", "load-requests", QUARTER),
    ("fast_reduction", "1.", "2.", "barrier-stalls", LESS),
    ("fast_reduction", "1.", "2.", "shared-loads", FAR_LESS),
    ("fast_reduction", "2.", "3.", "instructions", FAR_LESS),
    ("fast_reduction", "3.", "4.", "memory-throughput", SAME),
    ("fast_transpose", "1.", "2.", "store-sectors", FAR_LESS),
    ("fast_transpose", "1.", "2.", "l2-bytes", FAR_LESS),
    ("fast_transpose", "2.", "3.", "bank-conflicts", GONE),
    ("fast_transpose", "3.", "4.", "instructions", LESS),
    ("fast_histogram", "1.", "2.", "global-atomics", GONE),
    ("fast_histogram", "2.", "3.", "memory-stalls", LESS),
    ("fast_histogram", "3.", "4.", "bank-conflicts", GONE),
    ("fast_histogram", "3.", "4.", "shared-queue-stalls", GONE),
    ("tiled_scan", "1.", "2.", "barrier-stalls", LESS),
    ("tiled_scan", "1.", "2.", "instructions", FAR_LESS),
    ("tiled_scan", "2.", "3.", "dram-bytes", (0.7, 0.8)),
    ("tiled_scan", "2.", "3.", "memory-throughput", (1, 1.2)),
    ("fast_scan", "3.", "4.", "dram-bytes", (0.62, 0.71)),
    ("fast_scan", "3.", "4.", "barrier-stalls", FAR_MORE),
    ("fused_softmax", "1.", "2.", "load-sectors", FAR_LESS),
    ("fused_softmax", "1.", "2.", "occupancy", FAR_MORE),
    ("fused_softmax", "2.", "3.", "dram-bytes", HALF),
    ("fused_softmax", "2.", "3.", "load-requests", SAME),
    ("fast_softmax", "3.", "4.", "load-requests", FAR_LESS),
    ("fast_softmax", "50,257", "151,936", "dram-bytes", (1.02, 1.55)),
    ("quantized_matvec", "1.", "2.", "memory-throughput", SAME),
    ("quantized_matvec", "2.", "3.", "instructions", (0.35, 0.65)),
    ("quantized_matvec", "2.", "3.", "memory-stalls", MORE),
    ("fast_int4_matvec", "3.", "4.", "load-requests", SAME),
    ("fast_int4_matvec", "3.", "4.", "load-sectors", LESS),
    ("tiled_matmul", "1.", "2.", "load-requests", (1 / 33, 1 / 31)),
    ("tiled_matmul", "2.", "3.", "shared-queue-stalls", GONE),
    ("tiled_matmul", "2.", "3.", "occupancy", FAR_LESS),
    ("fast_matmul", "3.", "4.", "load-requests", QUARTER),
    ("fast_matmul", "3.", "4.", "shared-loads", QUARTER),
    ("fast_matmul", "4.", "5.", "instructions", SAME),
    ("fast_matmul", "4.", "5.", "memory-stalls", FAR_LESS),
    ("wgmma_matmul", "1.", "2.", "load-requests", GONE),
    ("fast_tensor_core_matmul", "2.", "3.", "l2-bytes", SAME),
    ("fast_tensor_core_matmul", "2.", "3.", "tensor-throughput", MORE),
    ("fast_tensor_core_matmul", "3.", "4.", "l2-bytes", (0.65, 0.8)),
    ("fast_tensor_core_matmul", "4.", "5.", "store-requests", GONE),
    ("persistent_matmul", "1.", "2.", "l2-bytes", (0.9, 1.3)),
    ("persistent_matmul", "2.", "3.", "tensor-throughput", MORE),
    ("persistent_matmul", "3. wide", "4.", "time", LESS),
    ("fast_fp8_matmul", "1.", "2.", "fma-throughput", FAR_MORE),
    ("fast_fp8_matmul", "2.", "3.", "l2-bytes", LESS),
    ("fast_fp8_matmul", "2.", "3.", "tensor-throughput", MORE),
    ("online_attention", "weighted_sum", "all_scores", "time", (5, inf)),
    ("online_attention", "weighted_sum", "all_scores", "load-sectors", FAR_MORE),
    ("online_attention", "1.", "2.", "dram-bytes", GONE),
    ("online_attention", "1.", "2.", "global-queue-stalls", GONE),
    ("flash_attention", "2.", "3.", "instructions", GONE),
    ("hopper_attention", "4.", "5.", "memory-stalls", FAR_LESS),
    ("hopper_attention", "5.", "6.", "tensor-throughput", MORE),
    ("hopper_attention", "6.", "7.", "instructions", SAME),
    ("hopper_attention", "6.", "7.", "dram-bytes", SAME),
    ("hopper_attention", "6.", "7.", "tensor-throughput", MORE),
    ("fast_attention", "7.", "8.", "tensor-throughput", MORE),
    ("fast_attention", "8.", "9.", "tensor-throughput", MORE),
    ("fast_attention", "9.", "10.", "store-requests", GONE),
    ("fast_attention", "10.", "11.", "instructions", LESS),
    ("radix_sort", "1.", "2.", "store-sectors", FAR_MORE),
    ("radix_sort", "2.", "3.", "store-sectors", FAR_LESS),
    ("radix_sort", "3.", "4. ballots", "instructions", MORE),
    ("radix_sort", "3.", "4. ballots", "time", (0.3, 0.6)),
    ("radix_sort", "4.", "5.", "instructions", LESS),
    ("radix_sort", "4.", "5.", "time", (0.9, 1)),
    ("fast_sort", "6. Onesweep", "6. its histogram", "dram-bytes", HALF),
    ("fast_sort", "6.", "7.", "local-bytes", MORE),
    ("fast_sort", "6.", "7.", "instructions", MORE),
    ("fast_sort", "6.", "8.", "dram-bytes", (1.8, 2.2)),
    ("llm_decode", "unembedding", "down", "memory-throughput", LESS),
    ("llm_decode", "down", "gate", "dram-bytes", GONE),
    ("fast_llm_decode", "to_hidden", "add_attention", "memory-throughput", LESS),
    ("real_llm", "one token", "a long prompt", "dram-bytes", FAR_LESS),
    ("real_llm", "one token", "a long prompt", "l2-bytes", FAR_MORE),
]


@cache
def record_of(name):
    record = get_state(PROJECT, load(PROJECT.gallery / f"performance/{name}.py")).ran
    counted = record and record.kernels and record.kernels.counters
    if not counted or record.machine.compute_capability != "9.0":
        pytest.skip("the claims are for current counters from a Hopper GPU")
    return record


def launches_of(page, kernels):
    """Return the metrics for `A + B` on this page, or `EXAMPLE: A + B` on another."""
    other, _, names = kernels.rpartition(": ")
    counters = record_of(other or page).kernels.counters
    return [counters[name] for name in names.split(" + ")]


def tables(text):
    """Yield each table's counters, and its rows' kernels by their labels."""
    for show, body in TABLE.findall(text):
        rows = (line[1:].strip().rpartition(" = ") for line in body.splitlines())
        yield show.split(", "), {row[0] or row[2]: row[2] for row in rows}


@pytest.mark.parametrize("name", PAGES)
def test_every_step_has_a_diagram(name):
    steps = STEP.findall(PAGES[name])
    assert [number for number, section in steps if ".. cells::" not in section] == []


@pytest.mark.parametrize("name", PAGES)
def test_every_step_shows_counters(name):
    steps = STEP.findall(PAGES[name])
    labels = [label for _, rows in tables(PAGES[name]) for label in rows]
    without = {
        number
        for number, section in steps
        if not TABLE.search(section)
        and not any(label.startswith(f"{number}. ") for label in labels)
    }
    assert steps
    assert without == BETWEEN_KERNELS.get(name, set())


@pytest.mark.parametrize(("name", "before", "after", "counter", "bounds"), CHANGES)
def test_a_table_shows_what_its_prose_claims(name, before, after, counter, bounds):
    shown = [
        {
            start: value_of(COUNTERS[counter], launches_of(name, kernels))
            for label, kernels in rows.items()
            for start in (before, after)
            if label.startswith(start)
        }
        for counters, rows in tables(PAGES[name])
        if counter in counters
    ]
    (values,) = [each for each in shown if len(each) == 2]
    assert bounds[0] <= values[after] / values[before] <= bounds[1]
