"""Usage: differential.py PART... Compares calls that we are made to take with the real cuBLAS's, on a GPU.

The data are small whole numbers, so both are exact, and whole buffers must agree, gaps and all. Nearly every case
compiles a kernel, so there are few for each routine.
"""

import ctypes
import itertools
import random
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import anystride
import torch
from arguments import (
    COMPUTE_16F,
    COMPUTE_32F,
    COMPUTE_32F_PEDANTIC,
    COMPUTE_64F,
    COMPUTE_TF32,
    DATA_TYPES,
    Matrix,
    as_words,
    classic,
    dtype_of,
    scalar,
    scalar_type,
)

MAJOR = torch.version.cuda.split(".")[0]
CUBLAS, LT = (ctypes.CDLL(f"lib{name}.so.{MAJOR}") for name in ("cublas", "cublasLt"))
#: The factors' dtype, the output's and the compute type.
TYPED = [
    ("float16", "float16", COMPUTE_16F),
    ("float16", "float16", COMPUTE_32F),
    ("float16", "float32", COMPUTE_32F),
    ("bfloat16", "bfloat16", COMPUTE_32F),
    ("bfloat16", "float32", COMPUTE_32F),
    ("float32", "float32", COMPUTE_32F),
    ("float32", "float32", COMPUTE_32F_PEDANTIC),
    ("float32", "float32", COMPUTE_TF32),
    ("float64", "float64", COMPUTE_64F),
]
COMPLEX = [
    ("complex64", "complex64", COMPUTE_32F),
    ("complex64", "complex64", COMPUTE_TF32),
    ("complex128", "complex128", COMPUTE_64F),
]


def taken():
    words = anystride.report().split()
    return int(words[2]) if words[1] == "took" else 0


def create(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *as_words(arguments)) == 0
    return handle


@dataclass
class Operand:
    memory: torch.Tensor
    matrix: Matrix

    @classmethod
    def draw(cls, draw, dtype, shape, operation=0, is_vector=False, may_repeat=False, is_odd=True):
        """`shape` is batch, rows and columns in the product."""
        batch, rows, columns = (shape[0], shape[2], shape[1]) if operation else shape
        offset, padding, gap = (draw.choice([0, 1, 3]) * is_odd for _ in range(3))
        step = draw.choice([1, -1, 3, -2]) if is_vector else max(rows, 1) + padding
        span = rows * columns * abs(step) if is_vector else step * columns
        stride = 0 if may_repeat and draw.random() < 0.2 else span + gap
        real, imaginary = torch.randint(-1, 2, (2, offset + stride * batch + span + 8), device="cuda")
        memory = (real + 1j * imaginary if "complex" in dtype else real).to(getattr(torch, dtype), copy=True)
        return cls(memory, Matrix(memory[offset:].data_ptr(), step, dtype, stride, operation))

    def by_pointer(self, order):
        """The same matrices in some order, as an array of pointers."""
        step = self.matrix.stride * self.memory.element_size()
        array = torch.tensor([self.matrix.address + step * index for index in [*order, 0]], device="cuda")
        return Operand(array, replace(self.matrix, address=array.data_ptr()))

    def poison(self, shape):
        offset = (self.matrix.address - self.memory.data_ptr()) // self.memory.element_size()
        self.memory.as_strided(shape, (self.matrix.stride, 1, self.matrix.step), offset).fill_(torch.nan)


def compare(call, out, expect_taken, what, tolerance=0):
    """Runs `call` without us and with us, from the same contents of `out`."""
    start = out.clone()
    status, expected = call(), out.clone()
    out.copy_(start)
    before = taken()
    with anystride.enabled():
        ours = call()
    # cuBLASLt has no kernel for some alignments, and then there is nothing to compare with.
    if status == 15 and ours == 0:
        return 0
    assert ours == status and taken() - before == expect_taken, (what, ours, status, anystride.report())
    torch.testing.assert_close(
        out, expected, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda text: f"{what}: {text}"
    )
    return 1


def draw_classic(draw, routine, operations, types, is_empty=False):
    """A call, its output's memory, and the memory that it reads."""
    input, output, compute = types
    is_gemv, is_ger = "gemv" in routine, "ger" in routine
    sizes = [draw.choice([2, 5]) if "Batched" in routine else 1, *(draw.choice([7, 48, 131]) for _ in range(3))]
    sizes[2], sizes[3] = 1 if is_gemv else sizes[2], 1 if is_ger else sizes[3]
    if is_empty:
        sizes[draw.choice([axis for axis, size in enumerate(sizes) if size > 1])] = 0
    if "rk" in routine:
        # Both factors take the one operation, and b is transposed again.
        turned = 2 if "herk" in routine else 1 if "complex" in input else operations[0]
        operations, sizes[1:3] = ((turned, 0) if operations[0] else (0, 1)), [min(sizes[1:3])] * 2
    is_gram = "gemm" in routine.lower() and bool(operations[0]) != bool(operations[1]) and draw.random() < 0.5
    if is_gram:
        sizes[1:3] = [min(sizes[1:3])] * 2
    batch, m, n, k = sizes
    # cuBLAS cannot see the pointers of an array, and its kernels on the tensor cores need them aligned.
    by_pointer = "Batched" in routine and "Strided" not in routine
    is_odd = not (by_pointer and (input.endswith("16") or compute == COMPUTE_TF32))
    if not is_odd:
        batch, m, n, k = sizes = [batch, *(-(-size // 8) * 8 for size in (m, n, k))]
    operand = partial(Operand.draw, draw, is_odd=is_odd)
    a = operand(input, (batch, m, k), 0 if is_ger else operations[0], is_ger, True)
    b = operand(input, (batch, k, n), 0 if is_ger or is_gemv else operations[1], is_ger or is_gemv, True)
    if is_gram:
        b = Operand(a.memory, replace(a.matrix, operation=operations[1]))
    c, fill = operand(output, (batch, m, n), is_vector=is_gemv), draw.randrange(2)
    imaginary = 1j * ("complex" in input and "herk" not in routine)
    alpha, beta = draw.choice([1, -2 + imaginary]), draw.choice([0, 1, -3 - 2 * imaginary])
    if beta == 0 and not (is_ger or is_gemv):
        c.poison((batch, m, n))
    out, keep = c.memory, [a, b]
    if by_pointer:
        a, b, c = (x.by_pointer(draw.sample(range(batch), batch)) for x in (a, b, c))

    def call(handle):
        return getattr(CUBLAS, routine)(
            *classic(routine, handle, sizes, a.matrix, b.matrix, c.matrix, alpha, beta, compute, fill)
        )

    return call, out, (routine, sizes, a.matrix, b.matrix, c.matrix, alpha, beta, compute, fill), keep


def routines(name):
    """Each factor meets each operation, and the routines differ in how they pair them. The last two calls are empty."""
    draw, handle = random.Random(name), create(CUBLAS.cublasCreate_v2)
    own = dtype_of(name)
    listed = TYPED + COMPLEX if own is None else TYPED[1:6] if "SgemmEx" in name else [(own, own, 0)]
    count, shift = 3 if "Batched" in name else max(3, len(listed)), draw.randrange(3)
    listed = draw.sample(listed, len(listed))
    for index in range(count + 2):
        routine, is_empty = name + "_64" * (index % 2), index >= count
        operations = index % 3, (index + index // 3 + shift) % 3
        call, out, what, _keep = draw_classic(draw, routine, operations, listed[index % len(listed)], is_empty)
        assert compare(partial(call, handle), out, not is_empty, what)


def lt_case(draw, handle, types, epilogue, operations):
    input, output, compute = types
    batch, m, n, k = draw.choice([1, 3]), *(draw.choice([8, 48, 136]) for _ in range(3))
    # Only the plain product may be row-major, or have a C beside its D.
    order, is_odd = (draw.randrange(2), input == "float32") if epilogue == 1 else (0, False)
    scale = scalar_type(input, compute)
    operation = create(LT.cublasLtMatmulDescCreate, compute, DATA_TYPES[scale])

    def set_attribute(setter, descriptor, number, value):
        assert setter(descriptor, number, ctypes.byref(value), ctypes.c_size_t(ctypes.sizeof(value))) == 0

    def described(dtype, rows, columns, transposed=0):
        x = Operand.draw(draw, dtype, (batch, rows, columns), bool(transposed) != order, is_odd=is_odd)
        layout = create(
            LT.cublasLtMatrixLayoutCreate,
            DATA_TYPES[dtype],
            *((columns, rows) if transposed else (rows, columns)),
            x.matrix.step,
        )
        for number, value in (
            (1, ctypes.c_int32(order)),
            (5, ctypes.c_int32(batch)),
            (6, ctypes.c_int64(x.matrix.stride)),
        ):
            set_attribute(LT.cublasLtMatrixLayoutSetAttribute, layout, number, value)
        return x, [x.matrix.address, layout]

    operands = [described(input, m, k, operations[0]), described(input, k, n, operations[1]), described(output, m, n)]
    operands.append(draw.choice([operands[2], described(output, m, n)]))
    bias = Operand.draw(draw, output, (batch, m, 1), is_odd=False)
    for number, value in ((3, operations[0]), (4, operations[1]), (7, epilogue)):
        set_attribute(LT.cublasLtMatmulDescSetAttribute, operation, number, ctypes.c_int32(value))
    if epilogue & 4:
        for number, value in ((8, bias.matrix.address), (10, draw.choice([0, m]) * (batch > 1))):
            set_attribute(LT.cublasLtMatmulDescSetAttribute, operation, number, ctypes.c_int64(value))
    alpha, beta = draw.choice([1, -0.5 + 2j * ("complex" in input)]), 0 if epilogue & 4 else draw.choice([0, 2])
    a, b, c, d = (words for _, words in operands)
    arguments = as_words([handle, operation, scalar(alpha, scale), *a, *b, scalar(beta, scale), *c, *d, 0, 0, 0, 0])
    what = (types, epilogue, operations, order, [batch, m, n, k], alpha, beta, [x.matrix for x, _ in operands])
    return compare(lambda: LT.cublasLtMatmul(*arguments), operands[3][0].memory, True, what, 1e-2 * bool(epilogue & 32))


def lt(epilogue):
    draw, handle = random.Random(epilogue), create(LT.cublasLtCreate)
    listed = TYPED if epilogue == "1" else draw.sample([types for types in TYPED if types[2] == COMPUTE_32F], 3)
    cases = list(zip(listed, itertools.cycle([(1, 0), (0, 0), (0, 1), (1, 1)])))
    if epilogue == "1":
        cases += zip(COMPLEX, [(2, 1), (0, 0), (0, 2)])
    compared = [lt_case(draw, handle, types, int(epilogue), operations) for types, operations in cases]
    assert sum(compared) >= len(compared) // 2, compared


def streams():
    """Threads with their own handles and streams, each with a chain of products that need scratch."""
    n, steps = 2048, 8

    def chain(seed, captured=False):
        handle, stream = create(CUBLAS.cublasCreate_v2), torch.cuda.Stream()
        CUBLAS.cublasSetStream_v2(handle, ctypes.c_void_p(stream.cuda_stream))
        generator = torch.Generator("cuda").manual_seed(seed)
        with torch.cuda.stream(stream):
            shuffle = torch.eye(n, device="cuda")[torch.randperm(n, generator=generator, device="cuda")]
            pair = torch.randint(-99, 99, (2, n, n), generator=generator, device="cuda").float()

            def run():
                for step in range(steps):
                    a, b, c = (Matrix(x.data_ptr(), n) for x in (pair[step % 2], shuffle, pair[1 - step % 2]))
                    assert CUBLAS.cublasSgemm_v2(*classic("cublasSgemm_v2", handle, (1, n, n, n), a, b, c, 1, 1)) == 0

            if captured:
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, stream=stream):
                    run()
                graph.replay()
            else:
                run()
            return pair.cpu()

    expected, before = [chain(seed) for seed in range(4)], taken()
    with anystride.enabled():
        # As the first part, this opens the GPU and compiles the kernels inside a capture.
        assert torch.equal(chain(0, captured=True), expected[0])
        with ThreadPoolExecutor(4) as pool:
            assert all(map(torch.equal, pool.map(chain, range(4)), expected))
    assert taken() - before == 5 * steps, anystride.report()


def passed_on():
    """Calls that stay with cuBLAS even now, and its own verdict on them."""
    handle, mode = create(CUBLAS.cublasCreate_v2), ctypes.c_int()
    x, out = torch.tensor([[1.0, 2], [3, 4]], device="cuda"), torch.ones(2, 2, device="cuda")
    scalars = torch.tensor([2.0, 3], device="cuda")

    def gemm(sizes=(1, 2, 2, 2), step=2, operation=0, handle=handle, **more):
        a, b, c = Matrix(x.data_ptr(), step, operation=operation), Matrix(x.data_ptr(), 2), Matrix(out.data_ptr(), 2)
        return lambda: CUBLAS.cublasSgemm_v2(*classic("cublasSgemm_v2", handle, sizes, a, b, c, **more))

    for call in (gemm(step=1), gemm(operation=7), gemm(sizes=(1, -2, 2, 2)), gemm(handle=0)):
        assert call() != 0 and compare(call, out, False, "bad arguments")
    # Our own functions take these mixtures.
    room = torch.ones(3, 8, device="cuda")
    for dtypes in ("bfloat16 float32 float32", "float32 complex64 complex64", "float32 float32 complex64"):
        operands = (Matrix(row.data_ptr(), 2, dtype) for row, dtype in zip(room, dtypes.split()))
        call = partial(CUBLAS.cublasGemmEx, *classic("cublasGemmEx", handle, (1, 2, 2, 2), *operands))
        assert call() != 0 and compare(call, room, False, dtypes)
    CUBLAS.cublasSetPointerMode_v2(handle, 1)
    alpha, beta = (ctypes.c_void_p(value.data_ptr()) for value in scalars)
    assert compare(gemm(alpha=alpha, beta=beta), out, False, "device pointers") and out.tolist() == [[17, 23], [33, 47]]
    assert CUBLAS.cublasGetPointerMode_v2(handle, ctypes.byref(mode)) == 0 and mode.value == 1

    # Our own call of cuBLASLt is not ours to take a second time.
    y = torch.randn(2048, 2048, device="cuda", dtype=torch.float64)
    expected, before = anystride.matmul(y, y), anystride.report()
    with anystride.enabled():
        assert torch.equal(anystride.matmul(y, y), expected) and anystride.report() == before


if __name__ == "__main__":
    torch.manual_seed(0)
    # Pointers that ctypes took before this would not be reached.
    anystride.enable()
    anystride.disable()
    failures = 0
    for part, *options in (argument.split(":") for argument in sys.argv[1:]):
        try:
            globals()[part](*options)
        except AssertionError:
            failures += 1
            traceback.print_exc()
    print(anystride.report())
    sys.exit(failures)
