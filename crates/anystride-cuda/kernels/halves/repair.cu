// Computes in plain f32 the sums that the guard left unwritten.
//
// Blocks take tiles in turn, and each thread reads the marks of a few lanes. A sum with a line that has one non-zero
// is one product, which that thread does. The block does the others together: one by one if the tile has at most
// SINGLY, else by multiplying the whole tile as `block.cuh` does and storing those alone.
//
// Constants: those of the headers, BATCH_RANK, RESIDENT and SINGLY.
#include "halves/lines.cuh"
#include "halves/marks.cuh"
#include "tiled/block.cuh"

constexpr int CELLS_ACROSS = TILE_N / 32, TILE_LANES = TILE_M / 16 * CELLS_ACROSS * 32;

struct Arguments : Contraction {
    Guard guard;
};

KERNEL(repair, THREADS, RESIDENT) {
    extern __shared__ __align__(16) u8 shared[];
    // The marks of the sums that need all of k, their number, and the first of them as row * TILE_N + column.
    __shared__ u16 hard[TILE_LANES], listed[SINGLY];
    __shared__ u32 hard_count;
    __shared__ Sum warp_sums[THREADS / 32];
    await_predecessor();
    if (!*guard.flags.any_marked)
        return;

    const Schedule tiles = schedule.resolved();
    for (Index index = blockIdx.x; index < tiles.count; index += gridDim.x) {
        const Tile tile = tiles.tile(index);
        const Marks marks(guard.marks, tiles, tile, m.count, n.count);
        const Operands own = tiles.locate(operands, tile, batch);
        const Offsets lines = guard.firsts.offsets(tiles.member(tile));
        const Index top = tile.row, left = tile.column;
        const Index first = tile.first_term(tile.first_step), end = min(k.count, tile.first_term(tile.end_step));
        const auto offsets = [&](int row, int column) { return m.offsets(top + row) + n.offsets(left + column); };
        const auto product = [&](const Offsets& at, Index position, Sum sum) {
            const Offsets along = k.offsets(position);
            return multiply_add(factor_a(own.a[at.a + along.a]), factor_b(own.b[at.b + along.b]), sum);
        };
        const auto write = [&](const Offsets& at, Sum sum) {
            own.out[at.out] = own.finish(sum, HAS_ADDEND ? own.addend[at.addend] : Addend{});
        };

        __syncthreads();
        if (threadIdx.x == 0)
            hard_count = 0;
        __syncthreads();
        for (int slot = threadIdx.x; slot < TILE_LANES; slot += THREADS) {
            const int lane = slot % 32, cell_row = slot / 32 / CELLS_ACROSS * 16,
                      cell_column = slot / 32 % CELLS_ACROSS * 32;
            const bool covered = marks.covers(top + cell_row, left + cell_column);
            u32 hard_bits = 0;
            for (u32 bits = covered ? marks.cell(top + cell_row, left + cell_column)[lane] : 0; bits;
                 bits &= bits - 1) {
                const int bit = __ffs(bits) - 1;
                const int row = cell_row + Marks::row(lane, bit), column = cell_column + Marks::column(lane, bit);
                const i32 in_row = guard.rows[lines.a + first_line(top + row)].only;
                const i32 in_column = guard.columns[lines.b + first_line(left + column)].only;
                if (max(in_row, in_column) >= 0 && min(in_row, in_column) != NOT_FINITE)
                    write(offsets(row, column), product(offsets(row, column), max(in_row, in_column), {}));
                else
                    hard_bits |= 1 << bit;
            }
            hard[slot] = hard_bits;
            u32 place = hard_bits ? atomicAdd(&hard_count, __popc(hard_bits)) : 0;
            for (; hard_bits && place < SINGLY; hard_bits &= hard_bits - 1) {
                const int bit = __ffs(hard_bits) - 1;
                listed[place++] = (cell_row + Marks::row(lane, bit)) * TILE_N + cell_column + Marks::column(lane, bit);
            }
        }
        __syncthreads();

        if (hard_count > SINGLY) {
            WarpPatch patch;
            multiply_tile(patch, shared, GatherA(own.a, m, top), GatherB(own.b, n, left), k, tile);
            const Target target = {own, m, n, top + warp_row(), left + warp_column()};
            patch.apply_formula(target);
            patch.store_where<1>(target, [&](int i, int j) -> bool {
                const int row = warp_row() + WarpPatch::row(target.lane, i),
                          column = warp_column() + WarpPatch::column(target.lane, j);
                return hard[(row / 16 * CELLS_ACROSS + column / 32) * 32 + Marks::lane(row, column)] >>
                           Marks::bit(row, column) &
                       1;
            });
            continue;
        }
        for (u32 item = 0; item < hard_count; ++item) {
            const Offsets at = offsets(listed[item] / TILE_N, listed[item] % TILE_N);
            Sum sum = {};
#pragma unroll 8
            for (Index position = first + threadIdx.x; position < end; position += THREADS)
                sum = product(at, position, sum);
            for (int distance = 16; distance; distance /= 2)
                sum = add(sum, exchange(sum, distance));
            if (threadIdx.x % 32 == 0)
                warp_sums[threadIdx.x / 32] = sum;
            __syncthreads();
            if (threadIdx.x == 0) {
                for (int warp = 1; warp < THREADS / 32; ++warp)
                    sum = add(sum, warp_sums[warp]);
                write(at, sum);
            }
            __syncthreads();
        }
    }
}
