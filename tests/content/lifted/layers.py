"""Layers of a neural network."""

from lifted_cases import Case, case, normal


def views(torch, dtype):
    """Matrices that a kernel can't read as they are."""
    yield "transposed", normal(torch, 104, 7, dtype=dtype).T
    yield "unaligned", normal(torch, 1 + 5 * 64, dtype=dtype)[1:].view(5, 64)
    yield "broadcast", normal(torch, 1, 40, dtype=dtype).expand(3, 40)


@case("torch", "fused_softmax")
def fused_softmax(names, torch):
    return softmax(names, torch, widest=2**22)


@case("torch", "fast_softmax")
def softmax(names, torch, widest=2**31 + 5):
    def floats(*shape):
        return normal(torch, *shape, dtype="float32")

    def by_width(y):  # A wide row's values are too small for an absolute error to see.
        return y.mul_(y.shape[-1])

    def reference(x):
        if x.shape[-1] < 2**31:
            return by_width(x.softmax(-1))
        y = x.exp()  # PyTorch's own softmax is not trusted with a row this wide.
        return by_width(y.div_(y.sum(-1, keepdim=True)))

    def sizes():
        shapes = {
            "empty, with no rows": (0, 5),
            "empty, with no columns": (5, 0),
            "tiny": (1,),
            "odd, with narrow rows": (1003, 33),
            "odd, with three axes": (3, 5, 1001),
            "odd, one row of a vocabulary": (1, 50_257),
            "odd, the narrowest row that is read twice": (3, 51_201),
            "huge, with many rows": (2**19 + 1, 4096),
            "huge, with one row": (widest,),
        }
        for label, shape in shapes.items():
            yield label, [floats(*shape)]
        for label, view in views(torch, "float32"):
            yield label, [view]
        masked = 1000 + floats(2, 70_001)
        masked[:, :60_000] = -torch.inf
        yield "masked, and near 1000", [masked]

    return Case(
        lambda x: by_width(names["softmax"](x)),
        reference,
        lambda: [floats(37, 301)],
        error=1e-4,
        unfit=lambda: [[floats(3).cpu()], [floats(3).half()], [floats(1)[0]]],
        sizes=sizes,
    )


@case("torch", "pytorch_custom_op")
def rms_norm(names, torch):
    def reference(x, weight):
        return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)

    def problem(*shape):
        return [normal(torch, *shape), normal(torch, shape[-1])]

    def sizes():
        yield "empty", problem(0, 64)
        yield "tiny", problem(1)
        yield "odd", problem(3, 5, 1001)
        yield "huge", problem(2**19 + 1, 4096)
        for label, x in views(torch, "bfloat16"):
            yield label, [x, normal(torch, x.shape[-1], 2)[:, 1]]

    def unfit():
        x, weight = problem(3, 8)
        yield from ([x.float(), weight], [x, weight[1:]], [x[0, 0], weight])
        yield from ([x.cpu(), weight], [x, weight.cpu()], [x.cpu(), weight.cpu()])

    return Case(
        names["rms_norm"],
        reference,
        lambda: problem(37, 104),
        error=0.01,
        unfit=unfit,
        sizes=sizes,
        differentiable=True,
    )


@case("torch", "quantized_matvec", "fast_int4_matvec")
def int4_matvec(names, torch):
    # Each module has the function that lays the codes out for its own kernel.
    pack = names.get("pack") or names["two_to_a_byte"]

    def problem(shape, rows):
        codes = torch.randint(16, (rows, shape[-1]), dtype=torch.uint8, device="cuda")
        scales = normal(torch, shape[-1] // 128, rows) / 100
        return [normal(torch, *shape), pack(codes), scales, codes]

    def reference(x, packed, scales, codes):
        """``codes`` may be only the first rows of a matrix that repeats them."""
        weights = (codes.float() - 8) * scales[:, : len(codes)].T.repeat_interleave(
            128, 1
        )
        return (x.float() @ weights.T).tile(scales.shape[1] // max(len(codes), 1))

    def huge(copies=2**32 // 4096 // 96 + 1):
        x, packed, scales, codes = problem((2, 8192), 96)
        return [x, torch.cat([packed] * copies), scales.repeat(1, copies), codes]

    def unaligned(array):
        return torch.cat([array.new_zeros(1), array.flatten()])[1:].view(array.shape)

    def sizes():
        yield "empty, with no tokens", problem((0, 128), 5)
        yield "empty, with no rows", problem((2, 128), 0)
        yield "empty, with no columns", problem((2, 0), 5)
        yield "tiny", problem((128,), 1)
        yield "odd, a vocabulary", problem((7, 1152), 50_257)
        yield "odd, with 15 tokens on two axes", problem((3, 5, 1152), 9001)
        yield "huge", huge()
        arrays = problem((3, 1152), 37)
        yield "unaligned", [unaligned(array) for array in arrays]
        yield "transposed", [array.mT.contiguous().mT for array in arrays]

    def unfit():
        x, packed, scales, codes = problem((2, 256), 40)
        for wrong in (x.float(), x.cpu(), x[:, :128], x[0, 0]):
            yield [wrong, packed, scales, codes]
        for wrong in (codes, packed[:1], packed.cpu(), packed.int()):
            yield [x, wrong, scales, codes]
        for wrong in (scales.T, scales.half(), scales[0], scales.cpu()):
            yield [x, packed, wrong, codes]

    return Case(
        lambda *arrays: names["int4_matvec"](*arrays[:3]),
        reference,
        lambda: problem((3, 1152), 37),
        error=0.005,
        unfit=unfit,
        sizes=sizes,
    )
