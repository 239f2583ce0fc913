// A worker's share of a tile: SHARE_M by SHARE_N sums of one product. A worker is a warp on the tensor cores if TENSOR,
// and otherwise a thread.
//
// Along each axis a thread takes RUN_* adjacent indices, then skips those of the threads beside it. The planner picks
// the runs that make for wide loads and few bank conflicts. Sums beyond the tile's edge read whatever lies there, and
// are dropped; k is never read past its end, or is masked in both operands.
//
// Constants: TENSOR, SHARE_M, SHARE_N, RUN_K, RUN_M, RUN_N, BATCH_FIRST.
#pragma once
#include "formula.cuh"
#include "mma.cuh"
#include "small/image.cuh"

constexpr int TILE_K = TILE.of[K], TILE_M = TILE.of[M], TILE_N = TILE.of[N];
constexpr int SHARES_M = (TILE_M + SHARE_M - 1) / SHARE_M, SHARES_N = (TILE_N + SHARE_N - 1) / SHARE_N;
constexpr int PRODUCTS = TILE.of[INNER_BATCH] * TILE.of[OUTER_BATCH];
constexpr int SHARES = PRODUCTS * SHARES_M * SHARES_N;

// One thread's sums.
constexpr int ROWS = TENSOR ? SHARE_M / 8 : SHARE_M, COLUMNS = TENSOR ? SHARE_N / 4 : SHARE_N;
using Sums = Sum[ROWS][COLUMNS];

// How far a thread's i'th index lies from its first.
DEVICE constexpr int spread(int i, int run, int threads) { return i / run * run * threads + i % run; }
DEVICE constexpr int row_step(int i) { return spread(i, RUN_M, TENSOR ? 8 : SHARES_M); }
DEVICE constexpr int column_step(int j) { return spread(j, RUN_N, TENSOR ? 4 : SHARES_N); }
DEVICE constexpr int depth_step(int slot) { return spread(slot, RUN_K, 4); }

// Where in the tile a thread's part of a share starts.
struct Corner {
    int product, row, column;
    int b_column; // On the tensor cores a thread loads other columns than it sums.

    DEVICE explicit Corner(u32 share) {
        const u32 within = BATCH_FIRST ? share / PRODUCTS : share % (SHARES_M * SHARES_N);
        const u32 down = SHARES_M > 1 ? within / SHARES_N : 0, across = within % SHARES_N, lane = threadIdx.x % 32;
        product = BATCH_FIRST ? share % PRODUCTS : share / (SHARES_M * SHARES_N);
        row = TENSOR ? down * SHARE_M + lane / 4 * RUN_M : down * RUN_M;
        column = TENSOR ? across * SHARE_N + lane % 4 * RUN_N : across * RUN_N;
        b_column = TENSOR ? across * SHARE_N + lane / 8 * RUN_N + lane / 4 % 2 : column;
    }

    template <Role ROLE>
    DEVICE int place() const {
        constexpr Image IMAGE = IMAGES[ROLE];
        constexpr u32 INNER = TILE.of[INNER_BATCH];
        const int outer = INNER < PRODUCTS ? product / INNER : 0;
        return outer * IMAGE.strides[OUTER_BATCH] + (product - outer * INNER) * IMAGE.strides[INNER_BATCH] +
               row * IMAGE.strides[M] + (ROLE == B ? b_column : column) * IMAGE.strides[N];
    }
};

template <int DEPTH>
DEVICE void multiply_unrolled(Sums& sums, const InputA* a, const InputB* b) {
    constexpr Image LEFT = IMAGES[A], RIGHT = IMAGES[B];
#pragma unroll
    for (int k = 0; k < DEPTH; ++k) {
        Accumulator<InputB> across[COLUMNS];
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j)
            across[j] = factor_b(read<RIGHT.vector>(b, k * RIGHT.strides[K] + column_step(j) * RIGHT.strides[N]));
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            const auto down = factor_a(read<LEFT.vector>(a, k * LEFT.strides[K] + row_step(i) * LEFT.strides[M]));
#pragma unroll
            for (int j = 0; j < COLUMNS; ++j)
                sums[i][j] = multiply_add(down, across[j], sums[i][j]);
        }
    }
}

template <int DEPTH>
DEVICE void multiply_plain(Sums& sums, const InputA* a, const InputB* b) {
    // A whole number of vectors, so that each pass starts as aligned as the first.
    constexpr int PASS = sizeof(InputA) == 1 ? 16 : 8;
    constexpr int A_STEP = PASS * IMAGES[A].strides[K], B_STEP = PASS * IMAGES[B].strides[K];
    constexpr int UNROLL = ROWS * COLUMNS <= (is_complex<Sum> ? 4 : 16) ? 2 : 1;
#pragma unroll UNROLL
    for (int pass = 0; pass < DEPTH / PASS; ++pass, a += A_STEP, b += B_STEP)
        multiply_unrolled<PASS>(sums, a, b);
    multiply_unrolled<DEPTH % PASS>(sums, a, b);
}

// The elements in a register of `mma`, and in a thread's two registers of one row or column.
constexpr int PACK = sizeof(Input) < 4 ? 4 / sizeof(Input) : 1, SLOTS = sizeof(Input) < 8 ? 2 * PACK : 1;

// The two registers of the row or column at `line`, from slot `first` on, with zeros from DEPTH on. `base` already
// includes this thread's first k, which is `start`.
template <Role ROLE, int DEPTH, class T>
DEVICE void load_fragment(u32& low, u32& high, const T* base, int line, int first, int start) {
    constexpr int STRIDE = IMAGES[ROLE].strides[K], VECTOR = IMAGES[ROLE].vector, BITS = 8 * sizeof(T);
    const auto whole = [](int k) { return k + 3 * RUN_K < DEPTH; };
    const auto within = [&](int k) { return k < DEPTH && (whole(k) || start < DEPTH - k); };
    if constexpr (same<T, f64>) {
        const int k = depth_step(first);
        f64 value = VECTOR > 1 || within(k) ? read<VECTOR>(base, line + k * STRIDE) : 0;
        value = within(k) ? value : 0;
        low = __double2loint(value), high = __double2hiint(value);
    } else {
        u32 words[2] = {};
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            if constexpr (VECTOR >= PACK) {
                const int k = depth_step(first + half * PACK);
                if (k < DEPTH)
                    words[half] = read<VECTOR / PACK>(reinterpret_cast<const u32*>(base), (line + k) / PACK);
                if (!whole(k + PACK - 1))
                    words[half] &= __funnelshift_lc(~0u, 0, max(DEPTH - k - start, 0) * BITS);
            } else {
#pragma unroll
                for (int i = 0; i < PACK; ++i) {
                    const int k = depth_step(first + half * PACK + i);
                    const auto* bits = reinterpret_cast<const Choose<BITS == 8, u8, u16>*>(base);
                    words[half] += (within(k) ? u32(bits[line + k * STRIDE]) : 0) << (i * BITS);
                }
            }
        }
        low = words[0], high = words[1];
    }
}

// The order of k is free as long as both operands agree, so a thread's slots need not be the instruction's.
template <int DEPTH, class T>
DEVICE void multiply_tensor(Accumulator<T> (&sums)[ROWS][COLUMNS], const T* a, const T* b) {
    constexpr Image LEFT = IMAGES[A], RIGHT = IMAGES[B];
    constexpr int REST = DEPTH % (4 * RUN_K), USED = DEPTH / (4 * RUN_K) * RUN_K + (REST < RUN_K ? REST : RUN_K);
    const int start = threadIdx.x % 4 * RUN_K;
    a += start * LEFT.strides[K], b += start * RIGHT.strides[K];
#pragma unroll
    for (int slot = 0; slot < USED; slot += SLOTS) {
        u32 down[ROWS / 2][4] = {};
#pragma unroll
        for (int i = 0; i < ROWS; ++i)
            if (row_step(i) < TILE_M)
                load_fragment<A, DEPTH>(down[i / 2][i % 2], down[i / 2][i % 2 + 2], a, row_step(i) * LEFT.strides[M],
                                        slot, start);
#pragma unroll
        for (int j = 0; j < COLUMNS; j += 2) {
            u32 across[2];
            load_fragment<B, DEPTH>(across[0], across[1], b, column_step(j) * RIGHT.strides[N], slot, start);
#pragma unroll
            for (int i = 0; i < ROWS; i += 2) {
                Accumulator<T> part[4] = {sums[i][j], sums[i][j + 1], sums[i + 1][j], sums[i + 1][j + 1]};
                mma<T>(part, down[i / 2], across);
                sums[i][j] = part[0], sums[i][j + 1] = part[1], sums[i + 1][j] = part[2], sums[i + 1][j + 1] = part[3];
            }
        }
    }
}

// Adds the first DEPTH terms of the images at `a` and `b` to a share's sums, for each step of the outer k.
template <int DEPTH>
DEVICE void multiply_share(Sums& sums, Corner corner, const InputA* a, const InputB* b) {
    constexpr int STEPS = TILE.of[OUTER_K], A_STEP = IMAGES[A].strides[OUTER_K], B_STEP = IMAGES[B].strides[OUTER_K];
    constexpr int UNROLL = STEPS * DEPTH <= 16 ? STEPS : 1;
    a += corner.place<A>(), b += corner.place<B>();
#pragma unroll UNROLL
    for (int step = 0; step < STEPS; ++step, a += A_STEP, b += B_STEP) {
        if constexpr (TENSOR && DEPTH > 0)
            multiply_tensor<DEPTH>(sums, a, b);
        else
            multiply_plain<DEPTH>(sums, a, b);
    }
}

// Applies the formula to a share's sums, and puts them into the result's image.
DEVICE void finish_share(const Sums& sums, Corner corner, const Operands& operands, const Addend* addend, Out* out) {
    constexpr Image TERM = IMAGES[ADDED], IMAGE = IMAGES[RESULT];
    constexpr bool FULL_M = TILE_M % SHARE_M == 0, FULL_N = TILE_N % SHARE_N == 0;
    addend += corner.place<ADDED>(), out += corner.place<RESULT>();
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
#pragma unroll
        for (int j = 0; j < COLUMNS; j += IMAGE.vector) {
            const int row = row_step(i), column = column_step(j);
            if (row >= TILE_M || column >= TILE_N)
                continue;
            if ((FULL_M || corner.row < TILE_M - row) && (FULL_N || corner.column < TILE_N - column)) {
                Vector<Out, IMAGE.vector> values;
#pragma unroll
                for (int v = 0; v < IMAGE.vector; ++v)
                    values.at[v] =
                        operands.finish(sums[i][j + v], addend[row * TERM.strides[M] + (column + v) * TERM.strides[N]]);
                *reinterpret_cast<decltype(values)*>(out + row * IMAGE.strides[M] + column * IMAGE.strides[N]) = values;
            }
        }
    }
}
