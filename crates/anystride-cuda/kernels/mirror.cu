// The last step of a square product: it reads one triangle of the value from `a`, and applies the formula to that
// triangle and, if MIRRORS, to its mirror image. `a` may be the output itself.
//
// Each group of threads takes a square of SIDE × SIDE, and turns it over in shared memory.
//
// Constants: those of the headers, BATCH_RANK, M_RANK, N_RANK and SIDE; SIGN, as `unfold` takes it; HERMITIAN; COPIES,
// whether the triangle is already the finished output; and BLOCKS, whether `a` holds each complex value as the 2 × 2
// products of its factors' parts, in rows that are `pitch` apart, with FIRST_SIGN and SECOND_SIGN -1 for a conjugated
// factor.
#include "async.cuh"
#include "formula.cuh"
#include "tiled/fold.cuh"

constexpr int THREADS = 256, GROUP = SIDE * SIDE < THREADS ? SIDE * SIDE : THREADS, GROUPS = THREADS / GROUP;
constexpr int DOWN = GROUP / SIDE, TURNS = SIDE / DOWN;

using Held = Choose<COPIES, Out, Sum>;

template <class T, class Part>
DEVICE T read(const Part* value, Index pitch) {
    if constexpr (BLOCKS) {
        const auto upper = *reinterpret_cast<const Vector<Part, 2>*>(value);
        const auto lower = *reinterpret_cast<const Vector<Part, 2>*>(value + pitch);
        return {upper.at[0] - FIRST_SIGN * SECOND_SIGN * lower.at[1],
                FIRST_SIGN * lower.at[0] + SECOND_SIGN * upper.at[1]};
    } else {
        return convert<T>(*value);
    }
}

// A Hermitian value, with its imaginary part negated or dropped.
template <class T>
DEVICE T reflected(T x, bool on_diagonal) {
    if constexpr (HERMITIAN && is_complex<T>)
        x.im = on_diagonal ? 0 : -x.im;
    return x;
}

template <class T>
DEVICE void write(const Operands& operands, const Offsets& at, T value, bool on_diagonal) {
    if constexpr (COPIES) {
        operands.out[at.out] = value;
    } else {
        // As in herk, whose alpha and beta are real.
        const bool is_real = !MIRRORS && on_diagonal;
        const Addend term = HAS_ADDEND ? operands.addend[at.addend] : Addend{};
        const Out result = operands.finish(value, is_real ? reflected(term, true) : term);
        operands.out[at.out] = is_real ? reflected(result, true) : result;
    }
}

struct Arguments {
    Operands operands;
    Index count, squares, pitch; // the squares in all, and on one side
    Modes<BATCH_RANK> batch;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
};

KERNEL(mirror, THREADS) {
    __shared__ Held tiles[GROUPS][SIDE][SIDE + (sizeof(Held) == 2 ? 2 : 1)];
    await_predecessor();
    auto& tile = tiles[threadIdx.x / GROUP];
    const Index number = Index(blockIdx.x) * GROUPS + threadIdx.x / GROUP, width = squares | 1;
    const Index each = (squares + 1) / 2 * width, matrix = number / each, within = number - matrix * each;
    const Square square = unfold(squares, {within / width, within % width}, SIGN);
    const Index top = square.down * SIDE, left = square.across * SIDE, side = number < count ? m.count : 0;
    const Offsets origin = batch.offsets(min(matrix, batch.count - 1));
    const auto offsets = [&](Index row, Index column) { return origin + m.offsets(row) + n.offsets(column); };
    const auto is_held = [&](Index row, Index column) { return max(row, column) < side && SIGN * (row - column) >= 0; };
    const int first = threadIdx.x % GROUP / SIDE, across = threadIdx.x % SIDE;

    Held values[TURNS] = {};
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
        const Index row = top + first + turn * DOWN, column = left + across;
        if (is_held(row, column))
            values[turn] = read<Held>(operands.a + offsets(row, column).a, pitch);
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
        const Index row = top + first + turn * DOWN, column = left + across;
        const Held value = row == column ? reflected(values[turn], true) : values[turn];
        tile[first + turn * DOWN][across] = value;
        if (!COPIES && is_held(row, column))
            write(operands, offsets(row, column), value, row == column);
    }
    __syncthreads();
#pragma unroll
    for (int turn = 0; MIRRORS && turn < TURNS; ++turn) {
        const Index row = left + first + turn * DOWN, column = top + across;
        if (is_held(column, row) && row != column)
            write(operands, offsets(row, column), reflected(tile[across][first + turn * DOWN], false), false);
    }
}
