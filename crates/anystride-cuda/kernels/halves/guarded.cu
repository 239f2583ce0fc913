// The product of the halves: high·high + (high·low + low·high) / LOW_SCALE on Hopper's tensor cores, under the guard.
//
// Tensor cores cut their sums rather than round them, which would bias a long one. So high·high starts from zero
// every BURST slices, and joins the total by an ordinary add. The other two products are 2¹¹ times smaller, and so
// are their errors: they stay in the tensor cores throughout. An input whose low halves are all zero, as after a cast
// from a half type, saves their loads and their product.
//
// `pipeline.cuh` says how work maps to threads. Constants: those of the headers, and BURST.
#include "halves/guard.cuh"

template <bool LOW_A, bool LOW_B>
DEVICE void multiply_halves(Sums& total, Ring& ring, const Tile& tile) {
    const u32 own_rows = Ring::own_rows();
    Sums burst = {}, crossed = {};
    pin(crossed);
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step, ring.advance()) {
        ring.await_full();
#pragma unroll
        for (int first = 0; first < SLICES; first += BURST) {
            // With no other products to hide the adds behind, the other warpgroup's must.
            if constexpr (!LOW_A && !LOW_B)
                await_turn();
            pin(burst);
            begin_products();
#pragma unroll
            for (int slice = first; slice < first + BURST; ++slice)
                wgmma<f16>(burst, ring.a(HIGH) + own_rows, ring.b(HIGH), slice, slice > first);
            commit_products();
            if constexpr (!LOW_A && !LOW_B)
                pass_turn();
#pragma unroll
            for (int slice = first; slice < first + BURST; ++slice) {
                if constexpr (LOW_B)
                    wgmma<f16>(crossed, ring.a(HIGH) + own_rows, ring.b(LOW), slice, true);
                if constexpr (LOW_A)
                    wgmma<f16>(crossed, ring.a(LOW) + own_rows, ring.b(HIGH), slice, true);
            }
            commit_products();
            await_products<1>();
            pin(burst);
#pragma unroll
            for (int e = 0; e < TILE_N / 2; ++e)
                total[e % 2][e / 2] += burst[e % 2][e / 2];
            pin(total);
        }
        await_products<0>();
        pin(crossed);
        ring.release();
    }
#pragma unroll
    for (int e = 0; e < TILE_N / 2; ++e)
        total[e % 2][e / 2] = fmaf(crossed[e % 2][e / 2], 1 / LOW_SCALE, total[e % 2][e / 2]);
}

KERNEL(guarded, THREADS, RESIDENT) {
    extern __shared__ __align__(16) Out stages[];
    Planes planes = {};
    const auto consume = [&](Ring& ring, const Tile& tile, Index row) {
        const auto own_rows = tile.within<Cut::M>(m);
        const auto own_columns = tile.within<Cut::N>(n);
        const auto aim = [&] {
            return Target{feed.schedule.locate(operands, tile, feed.batch), own_rows, own_columns, row / PARTS,
                          tile.column / PARTS};
        };
        Sums sums = {};
        WarpPatch::prefetch_addend(aim());
        // The shuffle shows the compiler that lanes agree.
        switch (__shfl_sync(~0u, 2 * (planes.a - 1) + planes.b - 1, 0)) {
        case 0:
            multiply_halves<false, false>(sums, ring, tile);
            break;
        case 1:
            multiply_halves<false, true>(sums, ring, tile);
            break;
        case 2:
            multiply_halves<true, false>(sums, ring, tile);
            break;
        default:
            multiply_halves<true, true>(sums, ring, tile);
        }

        const Target target = aim();
        const Line* const rows = guard.rows + guard.firsts.offsets(feed.schedule.member(tile)).a;
        const auto line = [&](int i) {
            return rows[min(row + WarpPatch::row(target.lane, i), count_lines(m.count) - 1)];
        };
        write_trusted(sums, target, {line(0), line(1)}, parameter, tile, stages);
    };
    begin_turns();
    run_pipeline(
        stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed,
        [&] { return planes = count_planes(guard.flags); }, consume);
}
