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

// Each warpgroup gathers its own 64 rows.
using GatherA = Gather<Input, &Offsets::a, 64, TERMS, A_ALONG_K, A_VECTOR, 128, A_ALONG_K ? 32 : 16 * PARTS>;
using GatherB = Gather<Input, &Offsets::b, COLUMNS, TERMS, B_ALONG_K, B_VECTOR, THREADS, 16>;
using Sums = f32[2][TILE_N / 4];
using Fragments = u32[3][4];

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

// Cuts this thread's share of a step of b into the first or the second `half` of the planes' lines.
DEVICE void cut_columns(Cutter& cutter, const Input* tile, u8* planes, int half) {
    constexpr int EACH = 8 / PARTS;
    if (PIECES >= THREADS || threadIdx.x < PIECES) {
        const auto column = [](int turn) { return (turn * THREADS + threadIdx.x) % COLUMNS; };
        const auto piece = [](int turn) { return (turn * THREADS + threadIdx.x) / COLUMNS; };
        // Every load comes before the first store, which it would otherwise have to follow.
        Vector<Input, EACH> terms[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            const Input* const first = tile + GatherB::position(column(turn), EACH * piece(turn));
            if constexpr (B_ALONG_K)
                terms[turn] = *reinterpret_cast<const Vector<Input, EACH>*>(first);
#pragma unroll
            for (int i = 0; i < EACH; ++i)
                terms[turn].at[i] = factor_b(B_ALONG_K ? terms[turn].at[i] : first[i * GatherB::PITCH]);
        }
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            f32 values[8];
            memcpy(values, &terms[turn], sizeof(values));
            Fragments thirds;
#pragma unroll
            for (int i = 0; i < 4; ++i)
                cutter.cut(values[2 * i], values[2 * i + 1], thirds, i);
#pragma unroll
            for (int line = 0; line < 3 * PARTS; ++line) {
                const int third = line / PARTS, part = line % PARTS;
                const auto word = [&](int i) { return for_part(part, thirds[third][i]); };
                *reinterpret_cast<uint4*>(planes + third * PLANE_BYTES + part * COLUMNS * 128 +
                                          swizzled(column(turn), 4 * half + piece(turn))) = {word(0), word(1), word(2),
                                                                                             word(3)};
            }
        }
    }
}

// Comes between a thread's `cut_columns` and the barrier after which the planes are read.
DEVICE void publish_columns() {
#if FROM_REGISTERS
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

// The first of a warp's rows in its warpgroup's tile of a.
DEVICE int own_row() { return threadIdx.x % 128 / 32 * 16; }

// Cuts the warp's rows of a step of a, each slice in the order of mma's `a`.
DEVICE void cut_rows(Cutter& cutter, const Input* tile, Fragments (&slices)[SLICES]) {
#pragma unroll
    for (int e = 0; e < 4 * SLICES; ++e) {
        const int row = own_row() + threadIdx.x % 32 / 4 + e % 2 * 8, k = e / 2 * 8 + threadIdx.x % 4 * 2;
        const f32* const first = reinterpret_cast<const f32*>(tile + GatherA::position(row, k / PARTS));
        const auto pair = A_ALONG_K || PARTS > 1 ? *reinterpret_cast<const Vector<f32, 2>*>(first)
                                                 : Vector<f32, 2>{{first[0], first[GatherA::PITCH]}};
        cutter.cut(pair.at[0], pair.at[1], slices[e / 4], e % 4);
        // Or the compiler would leave some of this until the products are due.
        asm volatile("" : "+r"(slices[e / 4][LOW][e % 4]));
    }
}

// Adds the product of these rows and that half of the planes to the total. `meanwhile()` comes while the tensor
// cores have the most to do, and `finished()` when the planes have been read.
template <class Meanwhile, class Finished>
DEVICE void multiply_step(Sums& total, const Fragments (&rows)[SLICES], u32 planes, int half, Meanwhile meanwhile,
                          Finished finished) {
#if FROM_REGISTERS
#pragma unroll
    for (int first = 0; first < SLICES; first += BURST) {
        Sums burst = {};
        const auto start = [&](int slice, int pair) {
            wgmma_from_registers<bf16>(burst, rows[slice][OF_A[pair]], planes + OF_B[pair] * PLANE_BYTES,
                                       SLICES * half + slice, slice > first || pair > 0);
        };
        begin_products();
#pragma unroll
        for (int e = 0; e < BURST * (PAIRS - 1); ++e)
            start(first + e / (PAIRS - 1), e % (PAIRS - 1));
#pragma unroll
        for (int slice = first; slice < first + BURST; ++slice)
            start(slice, PAIRS - 1);
        commit_products();
        if (first == 0)
            meanwhile();
        await_products<0>();
        if (first + BURST == SLICES)
            finished();
        pin(burst);
#pragma unroll
        for (int e = 0; e < TILE_N / 2; ++e)
            total[e % 2][e / 2] += burst[e % 2][e / 2];
    }
#else
    const int lane = threadIdx.x % 32;
    meanwhile();
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice) {
#pragma unroll
        for (int left = 0; left < TILE_N; left += 16) {
            const u32 place = swizzled(left + lane / 16 * 8 + lane % 8, 4 * half + 2 * slice + lane / 8 % 2);
            Fragments columns;
#pragma unroll
            for (int third = 0; third < 3; ++third)
                load_matrices<false>(columns[third], planes + third * PLANE_BYTES + place);
            f32 burst[2][4] = {};
#pragma unroll
            for (int i = 0; i < 2 * PAIRS; ++i)
                mma<bf16>(burst[i % 2], rows[slice][OF_A[i / 2]],
                          {columns[OF_B[i / 2]][i % 2 * 2], columns[OF_B[i / 2]][i % 2 * 2 + 1]});
#pragma unroll
            for (int e = 0; e < 8; ++e)
                total[e % 4 / 2][left / 4 + e / 4 * 2 + e % 2] += burst[e / 4][e % 4];
        }
    }
    finished();
#endif
}
