// The product of the halves: high·high + (high·low + low·high) / LOW_SCALE on Hopper's tensor cores, under the guard.
//
// Tensor cores cut their sums rather than round them, which would bias a long one. So high·high starts from zero
// every BURST slices, and joins the total by an ordinary add. The other two products are 2¹¹ times smaller, and so
// are their errors: they stay in the tensor cores throughout. An input whose low halves are all zero, as after a cast
// from a half type, saves their loads and their product.
//
// A sum that the guard does not trust is left unwritten and marked, for `repair.cu`. `pipeline.cuh` says how work
// maps to threads. Constants: those of the headers, and BURST.
#include "halves/lines.cuh"
#include "tiled/patch.cuh"
#include "tiled/pipeline.cuh"

using WarpPatch = Patch<2, TILE_N / 4>;
constexpr int HIGH = 0, LOW = 1, CELLS = TILE_N / 32;

template <bool LOW_A, bool LOW_B>
DEVICE void multiply_halves(WarpPatch& total, Ring& ring, const Tile& tile) {
    const u32 own_rows = Ring::own_rows();
    WarpPatch burst = {}, crossed = {};
    total = {};
    pin(crossed.sums);
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step, ring.advance()) {
        ring.await_full();
#pragma unroll
        for (int first = 0; first < SLICES; first += BURST) {
            pin(burst.sums);
            begin_products();
#pragma unroll
            for (int slice = first; slice < first + BURST; ++slice)
                wgmma<f16>(burst.sums, ring.a(HIGH) + own_rows, ring.b(HIGH), slice, slice > first);
            commit_products();
#pragma unroll
            for (int slice = first; slice < first + BURST; ++slice) {
                if constexpr (LOW_B)
                    wgmma<f16>(crossed.sums, ring.a(HIGH) + own_rows, ring.b(LOW), slice, true);
                if constexpr (LOW_A)
                    wgmma<f16>(crossed.sums, ring.a(LOW) + own_rows, ring.b(HIGH), slice, true);
            }
            commit_products();
            await_products<1>();
            pin(burst.sums);
#pragma unroll
            for (int e = 0; e < TILE_N / 2; ++e)
                total.sums[e % 2][e / 2] += burst.sums[e % 2][e / 2];
            pin(total.sums);
        }
        await_products<0>();
        pin(crossed.sums);
        ring.release();
    }
#pragma unroll
    for (int e = 0; e < TILE_N / 2; ++e)
        total.sums[e % 2][e / 2] = fmaf(crossed.sums[e % 2][e / 2], 1 / LOW_SCALE, total.sums[e % 2][e / 2]);
}

// Undoes the scaling, and sets the bits of the sums that the guard does not trust. Past the last column
// it reads other parts of the scratch.
DEVICE void unscale(WarpPatch& patch, u32 (&failed)[CELLS], const Target& to, const Line* rows, const Line* columns) {
    const auto row_line = [&](int i) { return rows[min(to.row + WarpPatch::row(to.lane, i), to.m.count - 1)]; };
    const Line row_lines[2] = {row_line(0), row_line(1)};
#pragma unroll
    for (int j = 0; j < WarpPatch::COLUMNS; ++j) {
        const Line column_line = (columns + to.column + WarpPatch::column(to.lane, 0))[j / 2 * 8 + j % 2];
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            f32& sum = patch.sums[i][j];
            if (!trusted(sum, row_lines[i], column_line))
                failed[j / 8] |= 1 << (8 * i + j % 8);
            const f32 root = row_lines[i].root * column_line.root;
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

struct Arguments {
    Feed feed;
    Operands operands;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Guard guard;
};

KERNEL(guarded, THREADS, RESIDENT) {
    extern __shared__ __align__(16) Out stages[];
    const auto planes = [&] { return Planes{1 + int(guard.flags->has_low[0]), 1 + int(guard.flags->has_low[1])}; };
    const auto consume = [&](Ring& ring, const Tile& tile, Index row, Index column) {
        const auto aim = [&] { return Target{operands + feed.batch.offsets(tile.batch), m, n, row, column}; };
        WarpPatch patch;
        patch.prefetch_addend(aim());
        // The shuffle shows the compiler that lanes agree.
        switch (__shfl_sync(~0u, 2 * guard.flags->has_low[0] + guard.flags->has_low[1], 0)) {
        case 0:
            multiply_halves<false, false>(patch, ring, tile);
            break;
        case 1:
            multiply_halves<false, true>(patch, ring, tile);
            break;
        case 2:
            multiply_halves<true, false>(patch, ring, tile);
            break;
        default:
            multiply_halves<true, true>(patch, ring, tile);
        }

        const Target target = aim();
        u32 failed[CELLS] = {}, any = 0;
        unscale(patch, failed, target, guard.rows + i64(tile.batch) * m.count,
                guard.columns + i64(tile.batch) * n.count);
        const Marks marks(guard.marks, m.count, n.count);
#pragma unroll
        for (int cell = 0; cell < CELLS; ++cell) {
            any |= failed[cell];
            if (marks.covers(row, column + 32 * cell))
                marks.cell(tile.batch, row, column + 32 * cell)[threadIdx.x % 32] = failed[cell];
        }

        patch.apply_formula(target);
        if (__any_sync(~0u, any)) {
            guard.flags->any_marked = 1;
            patch.store_where<1>(target, [&](int i, int j) { return !(failed[j / 8] >> (8 * i + j % 8) & 1); });
        } else {
            patch.store(target, stages);
        }
    };
    run_pipeline(stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed, planes, consume);
}
