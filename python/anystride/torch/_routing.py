"""Decides which of PyTorch's products we take in its dispatcher. It is pure, and needs no device.

On a GPU these rules only keep out the calls that the host's time would decide; the planners choose the rest.
"""

from typing import NamedTuple

#: Below this many multiply-adds a call is mostly overhead, on any device.
LEAST_WORK = 1 << 16
#: On a CPU, PyTorch's float32 and float64 products of fewer multiply-adds are over before we have chosen a kernel.
CPU_LEAST_WORK = 1 << 18
#: With fewer elements in all its operands, a call is over on a GPU before it has passed through Python.
LARGE = 1 << 22
#: So few rows or columns make a product a single pass over the other factor.
FEW = 4
#: An extent that leaves most of a vendor's tile empty.
TINY = 16
#: An extent that does so when the other two are as short, or when one of them is a long sum.
SMALL = 32
#: PyTorch's addbmm makes one call for each matrix, which costs more than ours from this many on.
LEAST_SUMMED = 4


class Matrices(NamedTuple):
    """A stack of matrices. A vector is a matrix with one row or column, and a single matrix has a batch stride of 0."""

    batch_stride: int
    row_stride: int
    column_stride: int


class Product(NamedTuple):
    """`batch` products of [m, k] and [k, n] matrices."""

    batch: int
    m: int
    n: int
    k: int
    a: Matrices
    b: Matrices
    #: The size of an element in bytes.
    width: int
    #: Whether the products are added up, as by addbmm.
    summed: bool
    is_complex: bool = False

    @property
    def work(self) -> int:
        return self.batch * self.m * self.n * self.k

    @property
    def elements(self) -> int:
        return self.batch * (self.m * self.k + self.k * self.n) + (1 if self.summed else self.batch) * self.m * self.n


def is_large(elements: int) -> bool:
    return elements >= LARGE


def is_long(p: Product) -> bool:
    """Whether PyTorch's GPU takes long enough over it to repay the way through Python."""
    return is_large(p.elements) or p.summed and p.batch >= LEAST_SUMMED


def cpu_kind(p: Product, fast_halves: bool) -> str | None:
    """The kind of work for which we beat PyTorch on a CPU, or `None` to leave the product with it.

    `fast_halves` says that PyTorch has hardware for this product's half-precision dtype.
    """
    if p.width == 2:
        return None if fast_halves else "half"
    # A complex matrix has four times the arithmetic, so PyTorch's cost for each one fades at smaller sides.
    if p.summed and p.batch >= LEAST_SUMMED and max(p.m, p.n) <= 4 * SMALL and not p.is_complex:
        return "batch sum"
    if p.work < CPU_LEAST_WORK:
        return None
    if max(p.m, p.n, p.k) <= (TINY if p.is_complex else SMALL):
        return "small batch"
    if _is_skinny(p):
        return "skinny"
    if p.k == 1 and is_large(p.elements):
        return "outer product"
    return _layout_kind(p) or ("few rows" if _has_few_rows(p) else None)


def _is_skinny(p: Product) -> bool:
    """Whether it is one product that is long in one direction and short in the others, or small beside a long k."""
    _, middle, longest = sorted((p.m, p.n, p.k))
    return p.batch == 1 and 1 < middle <= (SMALL if longest == p.k else FEW)


def _has_few_rows(p: Product) -> bool:
    return p.batch == 1 and min(p.m, p.n) <= FEW


def _layout_kind(p: Product) -> str | None:
    """PyTorch copies a matrix that BLAS cannot address, and reads a shared one once for each product."""
    if min(p.m, p.n) > SMALL:
        return None  # The copy is small beside the product.
    if not (_suits_blas(p.a, p.m, p.k) and _suits_blas(p.b, p.k, p.n)):
        return "odd layout"
    if p.batch > 1 and not p.summed and p.b.batch_stride == 0 and p.m <= TINY:
        return "shared matrix"
    return None


def _suits_blas(x: Matrices, rows: int, columns: int) -> bool:
    if rows == 1 or columns == 1:
        return True
    return (x.column_stride == 1 and x.row_stride >= columns) or (x.row_stride == 1 and x.column_stride >= rows)
