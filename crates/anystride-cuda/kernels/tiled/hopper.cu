// A contraction of halves or 8-bit integers that TMA can read, on Hopper's tensor cores.
//
// The blocks stay resident and take the schedule's tiles in turn; `pipeline.cuh` says how. The output may have any
// modes.
//
// Constants: those of the headers. Shared memory holds the stages for stores, then the ring.
#include "tiled/cluster.cuh"
#include "tiled/patch.cuh"
#include "tiled/pipeline.cuh"

using WarpPatch = Patch<2, TILE_N / 4>;

DEVICE void multiply_tile(WarpPatch& patch, Ring& ring, const Tile& tile) {
    const u32 own_rows = Ring::own_rows();
    Ring previous = ring;
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step) {
        ring.await_full();
        pin(patch.sums);
        begin_products();
#pragma unroll
        for (int slice = 0; slice < SLICES; ++slice)
            wgmma<Input>(patch.sums, ring.a() + own_rows, ring.b(), slice, slice > 0 || step > tile.first_step);
        commit_products();
        // One step stays in flight, so that the tensor cores never wait for this loop.
        await_products<1>();
        pin(patch.sums);
        if (step > tile.first_step)
            previous.release();
        previous = ring;
        ring.advance();
    }
    await_products<0>();
    pin(patch.sums);
    previous.release();
}

struct Arguments {
    Feed feed;
    Operands operands;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
};

KERNEL(hopper, THREADS, RESIDENT) {
    extern __shared__ __align__(16) Out stages[];
    const auto consume = [&](Ring& ring, const Tile& tile, Index row, Index column) {
        const auto aim = [&] { return Target{operands + feed.schedule.origin(tile, feed.batch), m, n, row, column}; };
        WarpPatch patch = {};
        patch.prefetch_addend(aim());
        multiply_tile(patch, ring, tile);
        if (!join_parts<32 * CONSUMER_WARPS>(patch.sums, ring.start, feed.schedule, tile))
            return;
        const Target target = aim();
        patch.apply_formula(target);
        patch.store(target, stages);
    };
    run_pipeline(
        stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed, [] { return Planes{1, 1}; }, consume);
}
