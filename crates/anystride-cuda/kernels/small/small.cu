// Many tiny products, or a tall matrix times a tiny one: out = activation(alpha * a * b + beta * addend).
//
// A block takes one tile, a box over n, m, two batch modes and two k modes whose extents are compiled in. It copies the
// tile's inputs into shared memory, each worker sums ROUNDS shares of it in registers, and the result leaves through
// shared memory, in the inputs' place. The blocks of a multiprocessor hide each other's latency.
//
// Of the axes that move the output only CUT may end inside a tile; it is the first mode of `tiles`, and has `extent`
// steps. If STAGES > 1, k takes `depths` whole tiles and then LAST_DEPTH terms, through a ring of stages.
//
// Constants: GRID_RANK, CUT, ROUNDS, STAGES, STAGE_BYTES, LAST_DEPTH, BLOCKS, and those of the headers.
#include "small/share.cuh"

// Calls `visit` with the round and the corner of each of this worker's shares.
template <class Visit>
DEVICE void for_each_share(Visit visit) {
    constexpr int WORKER = TENSOR ? 32 : 1, WORKERS = THREADS / WORKER;
#pragma unroll
    for (int round = 0; round < ROUNDS; ++round) {
        const u32 share = round * WORKERS + threadIdx.x / WORKER;
        if ((round + 1) * WORKERS <= SHARES || share < SHARES)
            visit(round, Corner(share));
    }
}

template <int DEPTH>
DEVICE void multiply_stage(Sums (&sums)[ROUNDS], u8* stage, const InputA* a, const InputB* b) {
    for_each_share([&](int round, Corner corner) {
        multiply_share<DEPTH>(sums[round], corner, image_of<A>(stage, a), image_of<B>(stage, b));
    });
}

struct Arguments {
    Operands operands;
    Modes<GRID_RANK> tiles;
    Strides strides;
    Index extent;
    int depths;
};

KERNEL(small, THREADS, BLOCKS) {
    extern __shared__ __align__(128) u8 shared[];
    __builtin_assume(threadIdx.x < THREADS);
    const Operands at = operands + tiles.offsets(blockIdx.x);

    Extents valid = TILE;
    const Divisor cuts = tiles.modes[0].extent;
    const Index cut = GRID_RANK > 1 ? blockIdx.x - cuts.quotient(blockIdx.x) * cuts.by : blockIdx.x;
    valid.of[CUT] = min(Index(valid.of[CUT]), extent - cut * valid.of[CUT]);

    // A tile's depth is a multiple of 16 bytes if there are several, so all of them have the same shift.
    const auto load_stage = [&](int step) {
        if (STAGES == 1 || step < depths + (LAST_DEPTH > 0)) {
            Extents part = valid;
            part.of[K] = LAST_DEPTH > 0 && step == depths ? LAST_DEPTH : TILE_K;
            const Offsets on = strides.of[K] * (step * TILE_K);
            load_image<A>(shared + step % STAGES * STAGE_BYTES, at.a + on.a, strides, part);
            load_image<B>(shared + step % STAGES * STAGE_BYTES, at.b + on.b, strides, part);
        }
        commit_copies();
    };

    await_predecessor();
    if constexpr (HAS_ADDEND)
        load_image<ADDED>(shared, at.addend, strides, valid);
    Sums sums[ROUNDS] = {};
    if constexpr (STAGES == 1) {
        load_stage(0);
        await_copies<0>();
        __syncthreads();
        multiply_stage<TILE_K>(sums, shared, at.a, at.b);
    } else {
#pragma unroll 1
        for (int step = 1 - STAGES; step < depths; ++step) {
            await_copies<(STAGES > 1 ? STAGES - 2 : 0)>();
            __syncthreads();
            load_stage(step + STAGES - 1);
            if (step >= 0)
                multiply_stage<TILE_K>(sums, shared + step % STAGES * STAGE_BYTES, at.a, at.b);
        }
        await_copies<0>();
        if constexpr (LAST_DEPTH > 0) {
            __syncthreads();
            multiply_stage<LAST_DEPTH>(sums, shared + depths % STAGES * STAGE_BYTES, at.a, at.b);
        }
    }

    __syncthreads();
    for_each_share([&](int round, Corner corner) {
        finish_share(sums[round], corner, at, image_of<ADDED>(shared, at.addend), image_of<RESULT>(shared, at.out));
    });
    __syncthreads();
    store_image(shared, at.out, strides, valid);
}
