// A step of the six products of thirds, by wgmma if FROM_REGISTERS and otherwise by mma.
//
// A warp has 16 rows of a, which it cuts into registers, and all TILE_N columns of b, which the block has cut into
// planes of shared memory, one for each third. A plane is a tile in the 128-byte swizzle whose lines hold two steps:
// the one that is being multiplied, and the next.
//
// A complex term is two real ones. Each column of b then gives two lines of the planes, which lead to the real parts of
// the sums and, COLUMNS lines on, to the imaginary parts.
//
// Tensor cores cut their sums rather than round them. So the small products come first, and every BURST slices of 16
// terms the sums start from zero and join the total by an ordinary add.
#pragma once
#include "formula.cuh"
#include "mma.cuh"
#include "thirds/cutter.cuh"
#include "tiled/gather.cuh"
#if FROM_REGISTERS
#include "tiled/wgmma.cuh"
#endif

constexpr int THREADS = 2 * TILE_M, DEPTH = 32, SLICES = DEPTH / 16, PLANE_BYTES = TILE_N * 128;
constexpr int PARTS = is_complex<Input> ? 2 : 1, TERMS = DEPTH / PARTS, COLUMNS = TILE_N / PARTS;

using GatherA = Gather<Input, &Offsets::a, TILE_M, TERMS, A_ALONG_K, A_VECTOR, THREADS, A_ALONG_K ? 32 : 16 * PARTS>;
using GatherB = Gather<Input, &Offsets::b, COLUMNS, TERMS, B_ALONG_K, B_VECTOR, THREADS, 16>;
using Sums = f32[2][TILE_N / 4];
using Fragments = u32[3][4];

// The pairs of thirds, from the smallest product to the largest. The three that are left out are under 2⁻²⁴ of it.
constexpr int PAIRS = 6, OF_A[PAIRS] = {LOW, HIGH, MIDDLE, MIDDLE, HIGH, HIGH},
              OF_B[PAIRS] = {HIGH, LOW, MIDDLE, HIGH, MIDDLE, HIGH};

// The bytes from a plane's start to the `piece`th 8 terms of a column's line.
DEVICE u32 swizzled(int column, int piece) { return column * 128 + (piece ^ column % 8) * 16; }

// The turns in which the threads cut a step of b, 8 terms each at a time.
constexpr int PIECES = COLUMNS * DEPTH / 8, TURNS = (PIECES + THREADS - 1) / THREADS;

// What multiplies a's two parts for this part of a sum, given a third of b's two: (re, −im), and then (im, re).
DEVICE u32 for_part(int part, u32 pair) {
    if constexpr (PARTS == 1)
        return pair;
    else if (part == 0)
        return CONJUGATED_a ? pair : pair ^ 0x80000000;
    else
        return __byte_perm(CONJUGATED_a ? pair ^ 0x8000 : pair, 0, 0x1032);
}

// Takes one turn at cutting a step of b into the first or the second `half` of the planes' lines.
DEVICE void cut_columns(Cutter& cutter, const Input* tile, u8* planes, int half, int turn) {
    constexpr int EACH = 8 / PARTS;
    const int column = (turn * THREADS + threadIdx.x) % COLUMNS, piece = (turn * THREADS + threadIdx.x) / COLUMNS;
    if (PIECES >= THREADS || threadIdx.x < PIECES) {
        Vector<Input, EACH> terms;
        if constexpr (B_ALONG_K)
            terms = *reinterpret_cast<const Vector<Input, EACH>*>(tile + GatherB::position(column, EACH * piece));
#pragma unroll
        for (int i = 0; i < EACH; ++i)
            terms.at[i] = factor_b(B_ALONG_K ? terms.at[i] : tile[GatherB::position(column, EACH * piece + i)]);
        f32 values[8];
        memcpy(values, &terms, sizeof(values));
        Fragments thirds;
#pragma unroll
        for (int i = 0; i < 4; ++i)
            cutter.cut(values[2 * i], values[2 * i + 1], thirds, i);
#pragma unroll
        for (int line = 0; line < 3 * PARTS; ++line) {
            const int third = line / PARTS, part = line % PARTS;
            const auto word = [&](int i) { return for_part(part, thirds[third][i]); };
            *reinterpret_cast<uint4*>(planes + third * PLANE_BYTES + part * COLUMNS * 128 +
                                      swizzled(column, 4 * half + piece)) = {word(0), word(1), word(2), word(3)};
        }
    }
#if FROM_REGISTERS
    if (turn == TURNS - 1)
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// Cuts a slice of the warp's rows of a, in the order of mma's `a`.
DEVICE void cut_rows(Cutter& cutter, const Input* tile, int slice, Fragments& thirds) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i % 2 * 8,
                  k = 16 * slice + threadIdx.x % 4 * 2 + i / 2 * 8;
        const f32* const first = reinterpret_cast<const f32*>(tile + GatherA::position(row, k / PARTS));
        const auto pair = A_ALONG_K || PARTS > 1 ? *reinterpret_cast<const Vector<f32, 2>*>(first)
                                                 : Vector<f32, 2>{{first[0], first[GatherA::PITCH]}};
        cutter.cut(pair.at[0], pair.at[1], thirds, i);
    }
}

// Adds the step of `a` and of that half of the planes to the total. Other work overlaps the products: `early(0)` and
// `early(1)` each follow a few, and `late` all of them, since much work between them would starve the tensor
// cores.
template <class Early, class Late>
DEVICE void multiply_step(Sums& total, Cutter& cutter, const Input* a, u32 planes, int half, Early early, Late late) {
#if FROM_REGISTERS
#pragma unroll
    for (int first = 0; first < SLICES; first += BURST) {
        Sums burst = {};
        Fragments rows[BURST];
        const auto start = [&](int slice, int pair) {
            begin_products();
            wgmma_from_registers<bf16>(burst, rows[slice][OF_A[pair]], planes + OF_B[pair] * PLANE_BYTES,
                                       SLICES * half + first + slice, slice + pair > 0);
        };
#pragma unroll
        for (int slice = 0; slice < BURST; ++slice) {
            cut_rows(cutter, a, first + slice, rows[slice]);
#pragma unroll
            for (int pair = 0; pair < PAIRS - 1; ++pair) {
                start(slice, pair);
                if (first + slice == 0 && pair >= 3)
                    early(pair - 3);
            }
        }
#pragma unroll
        for (int slice = 0; slice < BURST; ++slice)
            start(slice, PAIRS - 1);
        commit_products();
        if (first + BURST == SLICES)
            late();
        await_products<0>();
        pin(burst);
#pragma unroll
        for (int e = 0; e < TILE_N / 2; ++e)
            total[e % 2][e / 2] += burst[e % 2][e / 2];
    }
#else
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
        Fragments rows, columns;
        cut_rows(cutter, a, slice, rows);
#pragma unroll
        for (int left = 0; left < TILE_N; left += 16) {
            const u32 place = swizzled(left + lane / 16 * 8 + lane % 8, 4 * half + 2 * slice + lane / 8 % 2);
#pragma unroll
            for (int third = 0; third < 3; ++third)
                load_matrices<false>(columns[third], planes + third * PLANE_BYTES + place);
            f32 burst[2][4] = {};
#pragma unroll
            for (int i = 0; i < 2 * PAIRS; ++i)
                mma<bf16>(burst[i % 2], rows[OF_A[i / 2]],
                          {columns[OF_B[i / 2]][i % 2 * 2], columns[OF_B[i / 2]][i % 2 * 2 + 1]});
#pragma unroll
            for (int e = 0; e < 8; ++e)
                total[e % 4 / 2][left / 4 + e / 4 * 2 + e % 2] += burst[e / 4][e % 4];
        }
        if (slice == 0)
            early(0), early(1);
    }
    late();
#endif
}
