// Any contraction, on any GPU from compute capability 8.0 on.
//
// Each block takes whole tiles of the schedule; `block.cuh` says how its threads share one.
//
// Constants: those of the headers, BATCH_RANK and RESIDENT (blocks on a multiprocessor).
#include "tiled/block.cuh"
#include "tiled/cluster.cuh"

using Arguments = Contraction;

KERNEL(portable, THREADS, RESIDENT) {
    extern __shared__ __align__(16) u8 shared[];
    await_predecessor();
    for (Index index = blockIdx.x; index < schedule.count; index += gridDim.x) {
        const Tile tile = schedule.tile(index);
        const Offsets at = schedule.origin(tile, batch);
        const Index row = tile.down * TILE_M, column = tile.across * TILE_N;
        WarpPatch patch;
        multiply_tile(patch, shared, GatherA(operands.a + at.a, m, row), GatherB(operands.b + at.b, n, column), k,
                      tile.first_step, tile.end_step);
        if (join_parts<THREADS>(patch.sums, shared_address(shared), schedule, tile)) {
            const Target target = {operands + at, m, n, row + warp_row(), column + warp_column()};
            patch.apply_formula(target);
            patch.store(target, reinterpret_cast<Out*>(shared));
        }
        __syncthreads();
    }
}
