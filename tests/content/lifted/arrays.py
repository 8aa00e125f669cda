"""Sums, scans, sorts and other passes over an array."""

import numpy as np
from lifted_cases import Case, case, whole

HUGE = 2**31 + 1029
PIECE = 2**26 + 1  # References go piece by piece, so they need no 64-bit indices.


def pieces(x):
    x = x.ravel()
    return [x[start : start + PIECE] for start in range(0, x.size, PIECE)]


def huge(cp, low, high, dtype, size=HUGE):
    """One random piece over and over. It is odd, so an index that wraps will show."""
    x = cp.empty(size, dtype)
    first = cp.random.randint(low, high, PIECE, "int32")
    for piece in pieces(x):
        piece[...] = first[: piece.size]
    return x


def shapes(cp, dtype="float32"):
    x = whole(cp, 100_003, dtype=dtype)
    yield "empty", x[:0]
    yield "empty, with columns", x[:0].reshape(0, 3)
    yield "tiny", x[:1]
    yield "tiny and unaligned", x[1:3]
    yield "no dimensions", x[5]
    yield "odd", x
    yield "unaligned", x[3:]
    yield "strided", x[::3]
    yield "reversed", x[::-1]
    yield "transposed", x[:77_000].reshape(77, 1000).T


def of_one_array(cp, make_huge, dtype="float32"):
    def sizes():
        yield from ((label, [x]) for label, x in shapes(cp, dtype))
        yield "huge", [make_huge()]

    return {
        "inputs": lambda: [whole(cp, 300_007, dtype=dtype)],
        "unfit": lambda: [[whole(cp, 5, dtype="float64")], [np.zeros(5, dtype)]],
        "sizes": sizes,
    }


@case("cupy", "fast_saxpy")
def saxpy(names, cp):
    def call(x, y):
        assert names["saxpy"](2, x, y) is y
        return y

    def reference(x, y):
        result = y.copy()
        result += x
        result += x
        return result

    def sizes():
        for (label, x), (_, y) in zip(shapes(cp), shapes(cp), strict=True):
            yield label, [x, y]
        x = whole(cp, 100_003)
        yield "overlapping", [x[:-1], x[1:]]
        yield "huge", [huge(cp, 0, 10, "float32") for _ in range(2)]

    x = whole(cp, 6)
    return Case(
        call,
        reference,
        lambda: list(whole(cp, 2, 100_003)),
        unfit=lambda: [(x, x[:5]), (x, x.astype("float64")), (x.get(), x)],
        sizes=sizes,
    )


@case("cupy", "fast_reduction")
def array_sum(names, cp):
    def reference(x):
        return sum((piece.sum() for piece in pieces(x)), cp.zeros((), "float32"))

    arrays = of_one_array(cp, lambda: huge(cp, -3, 4, "float32"))
    return Case(names["array_sum"], reference, **arrays)


@case("cupy", "fast_transpose")
def transpose(names, cp):
    def sizes():
        yield "empty", [whole(cp, 5, 3)[:0]]
        yield "tiny", [whole(cp, 1, 1)]
        yield "odd, of integers", [whole(cp, 131, 67, dtype="int32") - 5]
        yield "tall", [whole(cp, 5_000_001, 3)]
        yield "wide", [whole(cp, 2, 5_000_001)]
        yield "unaligned", [whole(cp, 131, 67)[1:]]
        yield "strided", [whole(cp, 131, 670)[::-1, 1::3]]
        yield "transposed", [whole(cp, 131, 67).T]
        yield "huge", [huge(cp, 0, 999, "float32", 46_349 * 46_351).reshape(46_349, -1)]

    return Case(
        names["transpose"],
        cp.transpose,
        lambda: [whole(cp, 131, 67)],
        unfit=lambda: [[whole(cp, 5)], [whole(cp, 5, 5, dtype="float64")]],
        sizes=sizes,
    )


@case("cupy", "fast_histogram")
def histogram(names, cp):
    def reference(x):
        counts = (cp.bincount(piece, minlength=256) for piece in pieces(x))
        return sum(counts, cp.zeros(256, "int64"))

    def mostly_sevens():  # So many that their count needs more than 32 bits.
        x = cp.full(2**32 + 2**20 + 3, 7, "uint8")
        x[-100_003:] = cp.random.randint(0, 256, 100_003)
        return x

    arrays = of_one_array(cp, mostly_sevens, "uint8")
    return Case(names["histogram"], reference, **arrays)


@case("cupy", "tiled_scan", "fast_scan")
def prefix_sum(names, cp):
    def reference(x):
        result, before = cp.empty(x.size, "float32"), 0
        for piece, sums in zip(pieces(x), pieces(result), strict=True):
            sums[...] = piece.cumsum() + before
            before = sums[-1]
        return result

    arrays = of_one_array(cp, lambda: huge(cp, -3, 4, "float32"))
    return Case(names["prefix_sum"], reference, **arrays)


def any_bits(cp, dtype, size=50_003):
    """Half are random bits. The rest are ties, among the values that trouble a sort."""
    rng = np.random.default_rng()
    keys = np.frombuffer(rng.bytes(size * np.dtype(dtype).itemsize), dtype).copy()
    if keys.dtype.kind == "f":
        special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1.0]
    else:
        special = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    keys[::2] = rng.choice(np.array(special, dtype), keys[::2].size)
    return cp.asarray(keys)


def rows_of_keys(cp):
    keys = any_bits(cp, "int32")
    yield "empty", keys[:0]
    yield "tiny", keys[:1]
    yield "odd", keys
    yield "whole tiles", keys[: 2**14]
    yield "unaligned", keys[1:]
    yield "strided", keys[::-3]


@case("cupy", "radix_sort")
def radix_sort(names, cp):
    def sizes():
        yield from ((label, [keys]) for label, keys in rows_of_keys(cp))
        yield "huge, in bytes", [huge(cp, -(10**9), 10**9, "int32", 2**29 + 1029)]

    keys = whole(cp, 6, dtype="int32")
    too_many = cp.broadcast_to(keys[0], (2**31,))
    return Case(
        names["sort"],
        cp.sort,
        lambda: [cp.random.randint(-999, 10**9, 50_003, "int32")],
        unfit=lambda: [[whole(cp, 6)], [keys.reshape(2, 3)], [too_many]],
        sizes=sizes,
    )


@case("cupy", "fast_sort")
def onesweep(names, cp):
    def as_bytes(arrays):  # So that -0.0 differs from 0.0, and one NaN from another.
        views = [array.view("uint8") for array in arrays]
        return cp.concatenate(views) if len(views) > 1 else views[0]

    def call(*arrays):
        result = names["sort"](*arrays)
        result = result if len(arrays) > 1 else [result]
        assert [each.dtype for each in result] == [each.dtype for each in arrays]
        return as_bytes(result)

    def reference(*arrays):
        if arrays[0].size == HUGE:
            return as_bytes([cp.sort(*arrays)])
        order = np.argsort(arrays[0].get(), kind="stable")
        return as_bytes([cp.asarray(array.get()[order]) for array in arrays])

    def sizes():
        for label, keys in rows_of_keys(cp):
            yield label, [keys, cp.arange(2 * keys.size)[::2]]
        for dtype in ("uint32", "float32"):
            yield dtype, [any_bits(cp, dtype)]
        yield "float64 with values", [any_bits(cp, "float64"), any_bits(cp, "int8")]
        yield "huge", [huge(cp, -(2**15), 2**15, "int16")]

    keys = whole(cp, 6)
    return Case(
        call,
        reference,
        lambda: [any_bits(cp, "int32"), cp.arange(50_003)],
        unfit=lambda: [
            [keys.reshape(2, 3)],
            [keys.astype("complex64")],
            [keys, keys[:5]],
            [keys, keys.astype("complex128")],
            [keys, keys.get()],
            [cp.broadcast_to(keys[0], (2**32,))],
        ],
        sizes=sizes,
    )
