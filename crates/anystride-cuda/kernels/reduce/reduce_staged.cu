// A product with few columns and a long k, through a pipeline in shared memory: a tiny output, or a large matrix times
// a few vectors. One of each operand's two modes in the tile must have a stride of at most 16 bytes.
//
// A block takes a tile of the output, and its WARPS_M × WARPS_N × WARPS_K warps each take ROWS × COLUMNS of that for a
// share of k. It goes through k in rounds, with STAGES - 1 rounds' panels on their way. The blocks along y take rounds
// in turn, and each writes a part of split-K. All sums are added in a fixed order.
//
// Constants: TENSOR, WARPS_M, WARPS_N, STAGES, BLOCKS (that a multiprocessor holds), ALONG_K_A, ALONG_K_B, STEP_A,
// STEP_B, KEPT and SUMMED (the ranks of the modes outside the tile), and the headers'.
#include "reduce/warp_sums.cuh"

constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K, HEIGHT = WARPS_M * ROWS, WIDTH = WARPS_N * COLUMNS;

// A mode that is cut into tiles.
struct Side {
    Divisor tiles;
    Index length, extent;
    Offsets strides;

    // Takes this mode's tile out of `index`, moves `corner` to it, and returns its length.
    DEVICE int take(Index& index, Offsets& corner) const {
        const Index rest = tiles.quotient(index), start = (index - rest * tiles.by) * length;
        index = rest;
        corner = corner + strides * start;
        return min(length, extent - start);
    }
};

struct Round {
    const InputA* a;
    const InputB* b;
    int depth;
};

struct Arguments {
    Operands operands;
    Side m, n, k;
    Modes<KEPT> kept;
    Modes<SUMMED> summed;
    PanelLayout layout_a, layout_b;
    i64 part_stride;
    int stage_bytes;
};

KERNEL(reduce_staged, THREADS, BLOCKS) {
    Offsets corner = {};
    Index block = blockIdx.x;
    const int width = n.take(block, corner), height = m.take(block, corner);
    corner = corner + kept.offsets(block);
    const Panel<InputA, CONJUGATED_a, ALONG_K_A, STEP_A> panel_a(layout_a, height);
    const Panel<InputB, CONJUGATED_b, ALONG_K_B, STEP_B> panel_b(layout_b, width);

    const int warp = threadIdx.x / 32, warp_k = warp / (WARPS_M * WARPS_N);
    const int row = warp / WARPS_N % WARPS_M * ROWS, column = warp % WARPS_N * COLUMNS;
    const Index rounds = k.tiles.by * summed.count;
    const auto locate = [&](Index round) {
        Offsets at = corner;
        const int depth = k.take(round, at);
        at = at + summed.offsets(round);
        return Round{operands.a + at.a, operands.b + at.b, depth};
    };

    await_predecessor();
    Choose<TENSOR, TensorSums<Input>, PlainSums> sums;
    int filling = 0;
    // The first STAGES - 1 passes only start copies.
#pragma unroll 1
    for (Index round = Index(blockIdx.y) - (STAGES - 1) * Index(gridDim.y); round < rounds; round += gridDim.y) {
        await_copies<STAGES - 2>();
        __syncthreads();
        const Index ahead = round + (STAGES - 1) * Index(gridDim.y);
        if (ahead < rounds) {
            const Round next = locate(ahead);
            panel_a.start_copy(filling * stage_bytes, next.a, next.depth);
            panel_b.start_copy(filling * stage_bytes, next.b, next.depth);
        }
        commit_copies();
        filling = filling + 1 < STAGES ? filling + 1 : 0;
        if (round >= 0 && row < height && column < width) {
            const Round now = locate(round);
            sums.add(panel_a, panel_a.origin(filling * stage_bytes, now.a) + panel_a.offset(row, 0), panel_b,
                     panel_b.origin(filling * stage_bytes, now.b) + panel_b.offset(column, 0), warp_k, now.depth);
        }
    }

    __syncthreads();
    Sum* totals = reinterpret_cast<Sum*>(tile);
    sums.write(totals + (warp_k * HEIGHT + row) * WIDTH + column, WIDTH);
    __syncthreads();
    Out* const out = operands.out + blockIdx.y * part_stride;
#pragma unroll 1
    for (int index = threadIdx.x; index < height * WIDTH; index += THREADS) {
        if (index % WIDTH >= width)
            continue;
        Sum total = totals[index];
#pragma unroll
        for (int i = 1; i < WARPS_K; ++i)
            total = add(total, totals[i * HEIGHT * WIDTH + index]);
        const Offsets at = corner + m.strides * (index / WIDTH) + n.strides * (index % WIDTH);
        out[at.out] = operands.finish(total, operands.addend[at.addend]);
    }
}
