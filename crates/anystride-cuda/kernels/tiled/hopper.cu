// A contraction of halves or 8-bit integers that TMA can read, on Hopper's tensor cores.
//
// The blocks stay resident and take the schedule's tiles in turn; `pipeline.cuh` says how. The output may have any
// modes.
//
// Constants: those of the headers; MIRRORED, whether the tiles of a folded triangle also write their mirror images.
// Shared memory holds the stages for stores, then the ring.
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
    if (!tile.is_void())
        previous.release();
}

// Writes the mirror image of a warp's sums, 8 columns at a time. `to` is where its first sum lies.
template <class Sums>
DEVICE void store_mirrored(const Sums& sums, const Target& to, Out* stages) {
    const auto transposed = [](u32 pairs) {
        asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pairs));
        return pairs;
    };
#pragma unroll
    for (int left = 0; left < TILE_N; left += 8) {
        Patch<1, 4> image;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const u32 x = __float_as_uint(sums[i][left / 4]), y = __float_as_uint(sums[i][left / 4 + 1]);
            const u32 lower = transposed(__byte_perm(x, y, 0x5410)), upper = transposed(__byte_perm(x, y, 0x7632));
            image.sums[0][2 * i] = __uint_as_float(__byte_perm(lower, upper, 0x5410));
            image.sums[0][2 * i + 1] = __uint_as_float(__byte_perm(lower, upper, 0x7632));
        }
        const Target target = {to.operands, to.m, to.n, to.column + left, to.row, to.lane};
        image.apply_formula(target);
        image.store(target, stages + threadIdx.x / 32 * (WarpPatch::STAGE_ELEMENTS - image.STAGE_ELEMENTS));
    }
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
        // A square on the diagonal is whole, and symmetric because both of its halves have the same arithmetic.
        constexpr int SIDE = TILE_M > TILE_N ? TILE_M : TILE_N;
        if constexpr (MIRRORED) {
            if (tile.row / SIDE != tile.column / SIDE)
                store_mirrored(patch.sums, target, stages);
        }
        patch.apply_formula(target);
        patch.store(target, stages);
    };
    run_pipeline(
        stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed, [] { return Planes{1, 1}; }, consume);
}
