// Split-K in one launch, from compute capability 9.0 on: the blocks of a cluster each take one part of one tile, and
// add up their sums through each other's shared memory.
#pragma once
#include "async.cuh"
#include "tiled/schedule.cuh"

#if CLUSTERED
// Reads 16 bytes of the shared memory of the cluster's block `part`.
DEVICE uint4 read_from(u32 part, u32 place) {
    uint4 words;
    asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %4, %5; ld.shared::cluster.v4.b32 {%0, %1, %2, "
                 "%3}, [there]; }"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(place), "r"(part)
                 : "memory");
    return words;
}
#endif

// Called by the block's first SUMMING threads; any others only exit. Each warp's sums are added, in the order of the
// parts, by that warp of one block, to which alone this returns true. `shared` has room for all of a block's sums, and
// is free again on return.
template <int SUMMING, class Sum, int ROWS, int COLUMNS>
DEVICE bool join_parts(Sum (&sums)[ROWS][COLUMNS], u32 shared, const Schedule& schedule, const Tile& tile) {
#if CLUSTERED
    constexpr int LENGTH = 16 / sizeof(Sum), VECTORS = ROWS * COLUMNS / LENGTH,
                  AT_ONCE = VECTORS < 16 ? 16 / VECTORS : 1;
    const auto at = [&](int vector, int i) -> Sum& {
        return sums[(vector * LENGTH + i) / COLUMNS][(vector * LENGTH + i) % COLUMNS];
    };
    const auto place = [&](int vector) { return shared + 16 * (vector * SUMMING + threadIdx.x); };
    asm volatile("bar.sync 1, %0;" ::"n"(SUMMING) : "memory");
#pragma unroll
    for (int v = 0; v < VECTORS; ++v) {
        Vector<Sum, LENGTH> own;
#pragma unroll
        for (int i = 0; i < LENGTH; ++i)
            own.at[i] = at(v, i), at(v, i) = {};
        *static_cast<Vector<Sum, LENGTH>*>(__cvta_shared_to_generic(place(v))) = own;
    }
    sync_cluster();
    const bool adds = threadIdx.x / 32 % u32(schedule.cluster) == tile.part;
    // Several parts' reads are in flight together, since each takes hundreds of cycles.
#pragma unroll 1
    for (int first = 0; adds && first < schedule.cluster; first += AT_ONCE) {
#pragma unroll
        for (int item = 0; item < AT_ONCE * VECTORS; ++item) {
            const int part = first + item / VECTORS;
            const uint4 words = read_from(min(part, int(schedule.cluster) - 1), place(item % VECTORS));
            Vector<Sum, LENGTH> theirs;
            memcpy(&theirs, &words, 16);
#pragma unroll
            for (int i = 0; i < LENGTH; ++i)
                at(item % VECTORS, i) =
                    add(at(item % VECTORS, i), AT_ONCE == 1 || part < schedule.cluster ? theirs.at[i] : Sum{});
        }
    }
    sync_cluster();
    return adds;
#else
    return true;
#endif
}
