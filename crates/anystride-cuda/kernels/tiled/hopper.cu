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

// Clears the terms that TMA has brought from the next group. Both inputs lie across k, so each term is a line of each
// box. Every warpgroup clears all of b, and so need not wait for the other.
DEVICE void clear_terms_from(int first, const Ring& ring, u32 own_rows) {
    for (int box = 0; box <= TILE_N / 64; ++box) {
        const u32 start = box == 0 ? ring.a() + own_rows : ring.b() + (box - 1) * 8192;
        for (int piece = 8 * first + threadIdx.x % 128; piece < 8 * DEPTH; piece += 128)
            asm volatile("st.shared.v4.b32 [%0], {0, 0, 0, 0};" ::"r"(start + 16 * piece) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta; bar.sync %0, 128;" ::"r"(2 + threadIdx.x / 128) : "memory");
}

DEVICE void multiply_tile(WarpPatch& patch, Ring& ring, const Tile& tile) {
    const u32 own_rows = Ring::own_rows();
    Ring previous = ring;
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step) {
        ring.await_full();
        if (CUT == Cut::K && tile.end - tile.first_term(step) < DEPTH)
            clear_terms_from(tile.end - tile.first_term(step), ring, own_rows);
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
    if (CUT == Cut::None || tile.first_step < tile.end_step)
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
    const auto consume = [&](Ring& ring, const Tile& tile, Index row) {
        const auto rows = tile.within<Cut::M>(m);
        const auto columns = tile.within<Cut::N>(n);
        const auto aim = [&] {
            return Target{feed.schedule.locate(operands, tile, feed.batch), rows, columns, row, tile.column};
        };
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
