// The epilogue of a product of halves: sums that the guard trusts are unscaled and written, and the others are left
// unwritten and marked, for `repair.cu`.
#pragma once
#include "halves/lines.cuh"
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

// Undoes the scaling, and sets the bits of the sums that the guard does not trust. Past the last column
// it reads other parts of the scratch.
DEVICE void unscale(Sums& sums, u32 (&failed)[CELLS], const Target& to, const Line (&rows)[2], const Line* columns) {
#pragma unroll
    for (int j = 0; j < TILE_N / 4; ++j) {
        const Line column = (columns + PARTS * to.column + WarpPatch::column(to.lane, 0))[j / 2 * 8 + j % 2];
        const int own = j / (2 * PARTS) * 2 + j % 2;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            f32& sum = sums[i][j];
            if (!trusted(sum, rows[i], column))
                failed[own / 8] |= 1 << (i / PARTS * 8 + own % 8);
            const f32 root = rows[i].root * column.root;
            sum = sum * root * root;
        }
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
DEVICE bool write_trusted(Sums& sums, const Target& to, const Line (&rows)[2], const Guard& guard, Index batch,
                          Out* stages) {
    u32 failed[CELLS] = {}, any = 0;
    unscale(sums, failed, to, rows, guard.columns + guard.firsts.offsets(batch).b);
    const Marks marks(guard.marks, to.m.count, to.n.count);
#pragma unroll
    for (int cell = 0; cell < CELLS; ++cell) {
        any |= failed[cell];
        // Two warps share a cell of complex sums.
        auto* const own =
            reinterpret_cast<Choose<PARTS == 1, u16, u8>*>(marks.cell(batch, to.row, to.column + 32 * cell));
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
        guard.flags->any_marked = 1;
        patch.store_where<1>(to, [&](int i, int j) { return !(failed[j / 8] >> (8 * i + j % 8) & 1); });
    } else {
        patch.store(to, stages);
    }
    return any;
}
