// Hopper's pipeline: one thread feeds a ring of shared memory by TMA, while warpgroups of 64 rows each multiply.
//
// Each input is a tensor map of three axes: the two of a tile, and a third whose coordinate is an offset, so that it
// serves any number of further modes. In `batch` and `steps` the strides of a and b count along that axis, and in
// `steps` the output's stride counts along the tile's k.
//
// A step is DEPTH terms of k. It has A_PLANES tiles of a, whose lines of 128 bytes hold A_LINE terms, and so for b.
// An input's tiles follow each other along k if they are shallower than the step, and else along the third axis.
//
// TMA is slow to fill rows past the end with zeros, so the box of an input with few rows is no taller than those, and
// the rest of its tile holds anything. `plane_bytes` is what the boxes of one plane of each input bring.
//
// Further constants: TILE_M, STAGES, RESIDENT, TRADES_REGISTERS, BATCH_RANK, K_RANK, and those of `wgmma.cuh`.
#pragma once
#include "async.cuh"
#include "tiled/schedule.cuh"
#include "tiled/wgmma.cuh"

struct alignas(64) TensorMap {
    u64 opaque[16];
};

// What the producer works from.
struct Feed {
    TensorMap a, b;
    Schedule schedule;
    Modes<BATCH_RANK> batch;
    Modes<K_RANK> steps;
    u32 plane_bytes[2];
};

constexpr int CONSUMER_WARPS = TILE_M / 16, SLICES = 4;
constexpr int A_BYTES = TILE_M * 128, B_BYTES = TILE_N * 128, STAGE_BYTES = A_PLANES * A_BYTES + B_PLANES * B_BYTES;
// With many sums the consumers need the producer's registers, which only a whole warpgroup can give up.
constexpr int THREADS = 32 * CONSUMER_WARPS + (TRADES_REGISTERS ? 128 : 32);

// A position in the ring. Each stage has two barriers: `full` for its bytes, and `empty` for its readers.
struct Ring {
    u32 start, barriers, stage = 0, lap = 0;

    DEVICE u32 full() const { return barriers + 16 * stage; }
    DEVICE u32 empty() const { return full() + 8; }
    DEVICE u32 a(int plane = 0) const { return start + stage * STAGE_BYTES + plane * A_BYTES; }
    DEVICE u32 b(int plane = 0) const { return a(A_PLANES) + plane * B_BYTES; }
    // The 64 rows of a that this thread's warpgroup multiplies. The shuffle shows the compiler that lanes agree.
    static DEVICE u32 own_rows() { return __shfl_sync(~0u, threadIdx.x / 128, 0) * 64 * 128; }

    DEVICE void advance() {
        if (++stage == STAGES)
            stage = 0, lap ^= 1;
    }

    static DEVICE void await(u32 barrier, u32 parity) {
        asm volatile(
            "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(
                barrier),
            "r"(parity)
            : "memory");
    }

    DEVICE void await_full() const { await(full(), lap); }

    // Tells the producer that this warp is done with the stage.
    DEVICE void release() const {
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(empty()) : "memory");
    }
};

// Two warpgroups can take turns to start their products. Otherwise they may fall into step, and leave the tensor cores
// idle while both do other work. Every thread calls `begin_turns` once.
DEVICE void await_turn() { asm volatile("bar.sync %0, 256;" ::"r"(2 + threadIdx.x / 128) : "memory"); }
DEVICE void pass_turn() { asm volatile("bar.arrive %0, 256;" ::"r"(3 - threadIdx.x / 128) : "memory"); }
DEVICE void begin_turns() {
    if (threadIdx.x / 128 == 1)
        pass_turn();
}

// The shared address of the `piece`th 16 bytes of one of a tile's lines.
DEVICE u32 swizzled(u32 tile, int line, int piece) { return tile + line * 128 + (piece ^ line % 8) * 16; }

// Starts the loads of one plane of an input: one box if it lies along k, else a box for every LINE rows.
template <int ROWS, bool ALONG_K, int LINE>
DEVICE void load_plane(const TensorMap& map, u32 place, u32 barrier, int first_row, int depth, int offset, int plane) {
    depth += LINE < DEPTH ? plane * LINE : 0, offset += LINE < DEPTH ? 0 : plane;
#pragma unroll
    for (int row = 0; row < (ALONG_K ? 1 : ROWS); row += LINE) {
        const int x = ALONG_K ? depth : first_row + row, y = ALONG_K ? first_row : depth;
        asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, "
                     "%5}], [%2];" ::"r"(place + row * 128),
                     "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(offset)
                     : "memory");
    }
}

// How many of its planes each input needs.
struct Planes {
    int a, b;
};

DEVICE void produce(const Feed& feed, Ring ring, Planes planes) {
    const u32 step_bytes = planes.a * feed.plane_bytes[0] + planes.b * feed.plane_bytes[1];
    const Schedule schedule = feed.schedule.resolved();
    for (Index index = blockIdx.x; index < schedule.count; index += gridDim.x) {
        const Tile tile = schedule.tile(index);
        const Offsets matrix = feed.batch.offsets(tile.batch);
#pragma unroll 1
        for (Index step = tile.first_step; step < tile.end_step; ++step, ring.advance()) {
            const Offsets at = feed.steps.offsets(step);
            const Index depth = tile.first_term(0) + at.out;
            Ring::await(ring.empty(), ring.lap ^ 1);
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(ring.full()), "r"(step_bytes)
                         : "memory");
#pragma unroll
            for (int plane = 0; plane < A_PLANES || plane < B_PLANES; ++plane) {
                if (plane < planes.a)
                    load_plane<TILE_M, A_ALONG_K, A_LINE>(feed.a, ring.a(plane), ring.full(), tile.row, depth,
                                                          matrix.a + at.a, plane);
                if (plane < planes.b)
                    load_plane<TILE_N, B_ALONG_K, B_LINE>(feed.b, ring.b(plane), ring.full(), tile.column, depth,
                                                          matrix.b + at.b, plane);
            }
        }
    }
    // Any sooner, and the next kernel's waiting blocks crowd onto the multiprocessors that happen to be free.
    admit_successor();
}

// Runs the pipeline. Consumers call `consume(ring, tile, row)`, with their warp's first row; it must take and
// release one stage for each of the tile's steps. `shared` holds the ring, after up to 1 KiB for its alignment.
// Every thread calls `count_planes` once the kernel before has finished.
template <class CountPlanes, class Consume>
DEVICE void run_pipeline(void* shared, const Feed& feed, CountPlanes count_planes, Consume consume) {
    __shared__ u64 barriers[2 * STAGES];
    Ring ring = {(shared_address(shared) + 1023) & ~1023u, shared_address(barriers)};
    if (threadIdx.x < 2 * STAGES) {
        const u32 arrivals = threadIdx.x % 2 ? CONSUMER_WARPS : 1;
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(ring.barriers + 8 * threadIdx.x), "r"(arrivals));
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    if (threadIdx.x == 32 * CONSUMER_WARPS)
        asm volatile("prefetch.tensormap [%0]; prefetch.tensormap [%1];" ::"l"(&feed.a), "l"(&feed.b) : "memory");
    __syncthreads();
    await_predecessor(false);
    const Planes planes = count_planes();

    if (threadIdx.x >= 32 * CONSUMER_WARPS) {
        if constexpr (TRADES_REGISTERS)
            asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        if (threadIdx.x == 32 * CONSUMER_WARPS)
            produce(feed, ring, planes);
    } else {
        if constexpr (TRADES_REGISTERS)
            asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
        const Schedule schedule = feed.schedule.resolved();
        for (Index index = blockIdx.x; index < schedule.count; index += gridDim.x) {
            const Tile tile = schedule.tile(index);
            consume(ring, tile, tile.row + Index(threadIdx.x / 32 * 16));
        }
    }
}
