// The epilogue of a product of halves: sums that the guard trusts are unscaled and written, and the others are left
// unwritten and marked, for `repair.cu`.
#pragma once
#include "halves/lines.cuh"
#include "tiled/patch.cuh"
#include "tiled/pipeline.cuh"

using WarpPatch = Patch<2, TILE_N / 4>;
constexpr int HIGH = 0, LOW = 1, CELLS = TILE_N / 32;

struct Arguments {
    Feed feed;
    Operands operands;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Guard guard;
};

// Undoes the scaling, and sets the bits of the sums that the guard does not trust. Past the last column
// it reads other parts of the scratch.
DEVICE void unscale(WarpPatch& patch, u32 (&failed)[CELLS], const Target& to, const Line (&rows)[2],
                    const Line* columns) {
#pragma unroll
    for (int j = 0; j < WarpPatch::COLUMNS; ++j) {
        const Line column = (columns + to.column + WarpPatch::column(to.lane, 0))[j / 2 * 8 + j % 2];
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            f32& sum = patch.sums[i][j];
            if (!trusted(sum, rows[i], column))
                failed[j / 8] |= 1 << (8 * i + j % 8);
            const f32 root = rows[i].root * column.root;
            sum = sum * root * root;
        }
    }
    if (!to.has(15, TILE_N - 1) || !to.may_write(0, TILE_N - 1) || !to.may_write(15, 0)) {
#pragma unroll 1
        for (int bit = 0; bit < 16; ++bit) {
#pragma unroll
            for (int cell = 0; cell < CELLS; ++cell) {
                const int down = Marks::row(to.lane, bit), across = 32 * cell + Marks::column(to.lane, bit);
                if (!to.has(down, across) || !to.may_write(down, across))
                    failed[cell] &= ~(1 << bit);
            }
        }
    }
}

// Writes or marks a warp's scaled sums, whose thread has these two rows. Returns whether this thread marked any.
DEVICE bool write_trusted(WarpPatch& patch, const Target& to, const Line (&rows)[2], const Guard& guard, Index batch,
                          Out* stages) {
    u32 failed[CELLS] = {}, any = 0;
    unscale(patch, failed, to, rows, guard.columns + guard.firsts.offsets(batch).b);
    const Marks marks(guard.marks, to.m.count, to.n.count);
#pragma unroll
    for (int cell = 0; cell < CELLS; ++cell) {
        any |= failed[cell];
        if (marks.covers(to.row, to.column + 32 * cell))
            marks.cell(batch, to.row, to.column + 32 * cell)[threadIdx.x % 32] = failed[cell];
    }

    patch.apply_formula(to);
    if (__any_sync(~0u, any)) {
        guard.flags->any_marked = 1;
        patch.store_where<1>(to, [&](int i, int j) { return !(failed[j / 8] >> (8 * i + j % 8) & 1); });
    } else {
        patch.store(to, stages);
    }
    return any;
}
