// The epilogue of a product of halves: sums that the guard trusts are unscaled and written, and the others are left
// unwritten and marked, for `repair.cu`.
#pragma once
#include "halves/lines.cuh"
#include "halves/marks.cuh"
#include "tiled/patch.cuh"
#include "tiled/pipeline.cuh"

// A thread's sums, one for each pair of lines, and its part of the output.
using Sums = f32[2][TILE_N / 4];
using WarpPatch = Patch<2 / PARTS, TILE_N / 4 / PARTS>;
constexpr int HIGH = 0, LOW = 1, HEIGHT = 8 * WarpPatch::ROWS, WIDTH = WarpPatch::WIDTH, CELLS = WIDTH / 32;

static_assert(TILE_M == 128, "two warpgroups take turns");

struct Arguments {
    Feed feed;
    Operands operands;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Guard guard;
};

// The planes of halves that are not all zero. Every thread of the block calls this.
DEVICE Planes count_planes(const Flags& flags) {
    u32 has_low = 0;
#pragma unroll 8
    for (Index strip = threadIdx.x; strip < flags.strips; strip += THREADS)
        has_low |= flags.has_low[strip];
    return {__syncthreads_or(has_low & 1) ? 2 : 1, __syncthreads_or(has_low & 2) ? 2 : 1};
}

// Sets the bits of the scaled sums that the guard does not trust. Past the last column it reads other parts of the
// scratch.
DEVICE void judge(const Sums& sums, u32 (&failed)[CELLS], const Target& to, const Line (&rows)[2],
                  const Line* columns) {
#pragma unroll
    for (int j = 0; j < TILE_N / 4; ++j) {
        const Line column = (columns + PARTS * to.column + WarpPatch::column(to.lane, 0))[j / 2 * 8 + j % 2];
        const int own = j / (2 * PARTS) * 2 + j % 2;
#pragma unroll
        for (int i = 0; i < 2; ++i)
            if (!trusted(sums[i][j], rows[i], column))
                failed[own / 8] |= 1 << (i / PARTS * 8 + own % 8);
    }
    if (!to.has(HEIGHT - 1, WIDTH - 1) || !to.may_write(0, WIDTH - 1) || !to.may_write(HEIGHT - 1, 0)) {
#pragma unroll 1
        for (int bit = 0; bit < HEIGHT; ++bit) {
#pragma unroll
            for (int cell = 0; cell < CELLS; ++cell) {
                const int down = Marks::row(to.lane, bit), across = 32 * cell + Marks::column(to.lane, bit);
                if (!to.has(down, across) || !to.may_write(down, across))
                    failed[cell] &= ~(1 << bit);
            }
        }
    }
}

// Undoes the scaling, after judging the sums unless all their lines are beyond doubt, as they nearly always are.
DEVICE void unscale(Sums& sums, u32 (&failed)[CELLS], const Target& to, const Line (&rows)[2], const Line* columns,
                    const Tile& tile) {
    // The sums of rows that come FROM_REGISTERS were unscaled step by step, and may have overflowed.
    bool certain = rows[0].is_certain() & rows[1].is_certain() & (!FROM_REGISTERS || all_finite(sums));
    f32 roots[TILE_N / 32];
#pragma unroll
    for (int i = 0; i < TILE_N / 32; ++i) {
        const Line column = columns[min(PARTS * to.column + 32 * i + to.lane, count_lines(to.n.count) - 1)];
        roots[i] = column.root, certain &= column.is_certain();
    }
    if (!__all_sync(~0u, certain) && !tile.is_void())
        judge(sums, failed, to, rows, columns);
#pragma unroll
    for (int j = 0; j < TILE_N / 4; ++j) {
        const f32 column = __shfl_sync(~0u, roots[j / 8], WarpPatch::column(to.lane, j % 8));
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const f32 root = rows[i].root * column;
            sums[i][j] = sums[i][j] * root * root;
        }
    }
}

// The element of a patch that these sums make up.
template <class T>
DEVICE T element_of(const Sums& sums, int i, int j) {
    if constexpr (is_complex<T>) {
        constexpr int OF_A = CONJUGATED_a ? -1 : 1, OF_B = CONJUGATED_b ? -1 : 1;
        const int re = j / 2 * 4 + j % 2, im = re + 2;
        return {sums[0][re] - OF_A * OF_B * sums[1][im], OF_B * sums[0][im] + OF_A * sums[1][re]};
    } else {
        return sums[i][j];
    }
}

// Writes or marks a warp's scaled sums, whose thread has these two rows. Returns whether this thread marked any.
DEVICE bool write_trusted(Sums& sums, const Target& to, const Line (&rows)[2], const Arguments& all, const Tile& tile,
                          Out* stages) {
    const Guard& guard = all.guard;
    u32 failed[CELLS] = {}, any = 0;
    unscale(sums, failed, to, rows, guard.columns + guard.firsts.offsets(all.feed.schedule.member(tile)).b, tile);
    const Marks marks(guard.marks, all.feed.schedule, tile, to.m.count, to.n.count);
#pragma unroll
    for (int cell = 0; cell < CELLS; ++cell) {
        any |= failed[cell];
        // Two warps share a cell of complex sums.
        auto* const own = reinterpret_cast<Choose<PARTS == 1, u16, u8>*>(marks.cell(to.row, to.column + 32 * cell));
        if (marks.covers(to.row, to.column + 32 * cell))
            own[threadIdx.x % 32 * PARTS + to.row / 8 % PARTS] = failed[cell];
    }

    WarpPatch patch;
#pragma unroll
    for (int e = 0; e < WarpPatch::ROWS * WarpPatch::COLUMNS; ++e)
        patch.sums[e / WarpPatch::COLUMNS][e % WarpPatch::COLUMNS] =
            element_of<Sum>(sums, e / WarpPatch::COLUMNS, e % WarpPatch::COLUMNS);
    patch.apply_formula(to);
    if (__any_sync(~0u, any)) {
        *guard.flags.any_marked = 1;
        patch.store_where<1>(to, [&](int i, int j) { return !(failed[j / 8] >> (8 * i + j % 8) & 1); });
    } else {
        patch.store(to, stages);
    }
    return any;
}
