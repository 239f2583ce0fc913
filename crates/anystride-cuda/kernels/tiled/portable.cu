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
    const Schedule tiles = schedule.resolved();
    for (Index index = blockIdx.x; index < tiles.count; index += gridDim.x) {
        const Tile tile = tiles.tile(index);
        const Operands own = tiles.locate(operands, tile, batch);
        const auto rows = tile.within<Cut::M>(m);
        const auto columns = tile.within<Cut::N>(n);
        WarpPatch patch;
        multiply_tile(patch, shared, GatherA(own.a, rows, tile.row), GatherB(own.b, columns, tile.column),
                      tile.within<Cut::K>(k), tile);
        if (join_parts<THREADS>(patch.sums, shared_address(shared), tiles, tile)) {
            const Target target = {own, rows, columns, tile.row + warp_row(), tile.column + warp_column()};
            patch.apply_formula(target);
            patch.store(target, reinterpret_cast<Out*>(shared));
        }
        __syncthreads();
    }
}
