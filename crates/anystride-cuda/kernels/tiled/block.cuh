// One block's product of a tile, gathered through any modes, from compute capability 8.0 on.
//
// The block's warps stand WARPS_M down and WARPS_N across a tile of TILE_M × TILE_N. Each step takes DEPTH of k, and
// STAGES steps are in flight. With TENSOR_CORES a warp multiplies by mma, else each thread by plain multiply-adds,
// which also take a half type beside f32, and complex numbers.
//
// Further constants: K_RANK; SHORT, whether the steps are so few that branches around needless work pay; and for a and
// b, A_ALONG_K, A_VECTOR and A_PADDING as `Gather` takes them.
#pragma once
#include "mma.cuh"
#include "tiled/contraction.cuh"
#include "tiled/gather.cuh"
#include "tiled/patch.cuh"

constexpr int THREADS = 32 * WARPS_M * WARPS_N, WARP_M = TILE_M / WARPS_M, WARP_N = TILE_N / WARPS_N;

using GatherA = Gather<InputA, &Offsets::a, TILE_M, DEPTH, A_ALONG_K, A_VECTOR, THREADS, A_PADDING>;
using GatherB = Gather<InputB, &Offsets::b, TILE_N, DEPTH, B_ALONG_K, B_VECTOR, THREADS, B_PADDING>;
// Plain multiply-adds read four adjacent elements at once, so where rows are adjacent a thread holds runs of four.
using WarpPatch = Patch<WARP_M / 8, WARP_N / 4, TENSOR_CORES || A_ALONG_K ? 1 : 4, TENSOR_CORES || B_ALONG_K ? 2 : 4>;

DEVICE int warp_row() { return threadIdx.x / 32 / WARPS_N * WARP_M; }
DEVICE int warp_column() { return threadIdx.x / 32 % WARPS_N * WARP_N; }

// 16 rows by 32 bytes of k, in the order of mma's `a`.
template <class Layout, class T>
DEVICE void load_fragment(u32 (&words)[4], const T* tile, int row, int depth) {
    const int lane = threadIdx.x % 32;
    if constexpr (sizeof(T) == 8) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const f64 element = tile[Layout::position(row + 8 * half + lane / 4, depth + lane % 4)];
            words[half] = __double2loint(element);
            words[half + 2] = __double2hiint(element);
        }
    } else if constexpr (Layout::ALONG_K) {
        const int position = Layout::position(row + lane % 16, depth + lane / 16 * (16 / sizeof(T)));
        load_matrices<false>(words, shared_address(tile + position));
    } else if constexpr (sizeof(T) == 2) {
        const int position = Layout::position(row + (lane & 8), depth + lane % 8 + lane / 16 * 8);
        load_matrices<true>(words, shared_address(tile + position));
    } else {
#pragma unroll
        for (int i = 0; i < 4; ++i)
            words[i] =
                __float_as_uint(tile[Layout::position(row + i % 2 * 8 + lane / 4, depth + i / 2 * 4 + lane % 4)]);
    }
    if constexpr (same<T, f32>) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
            asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(words[i]) : "f"(__uint_as_float(words[i])));
    }
}

template <class T>
DEVICE void half_step_on_tensor_cores(WarpPatch& patch, const T* a, const T* b, int first) {
#pragma unroll
    for (int done = 0; done < DEPTH / 2; done += 32 / sizeof(T)) {
        const int depth = first + done;
        u32 columns[WARP_N / 16][4];
#pragma unroll
        for (int j = 0; j < WARP_N / 16; ++j)
            load_fragment<GatherB>(columns[j], b, warp_column() + 16 * j, depth);
#pragma unroll
        for (int i = 0; i < WARP_M / 16; ++i) {
            u32 rows[4];
            load_fragment<GatherA>(rows, a, warp_row() + 16 * i, depth);
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j) {
                Sum *upper = &patch.sums[2 * i][2 * j], *lower = &patch.sums[2 * i + 1][2 * j];
                Sum sums[4] = {upper[0], upper[1], lower[0], lower[1]};
                mma<T>(sums, rows, {columns[j / 2][j % 2], columns[j / 2][j % 2 + 2]});
                upper[0] = sums[0], upper[1] = sums[1], lower[0] = sums[2], lower[1] = sums[3];
            }
        }
    }
}

// Four steps of k for each of a thread's rows. `row_of` says which those are.
template <class Layout, bool CONJUGATED, int COUNT, class T, class RowOf>
DEVICE void load_fours(Sum (&values)[COUNT][4], const T* tile, int depth, RowOf row_of) {
#pragma unroll
    for (int v = 0; v < COUNT; ++v) {
        const int i = Layout::ALONG_K ? v : v % (COUNT / 4) * 4, d = Layout::ALONG_K ? 0 : v / (COUNT / 4);
        const auto four = *reinterpret_cast<const Vector<T, 4>*>(tile + Layout::position(row_of(i), depth + d));
#pragma unroll
        for (int e = 0; e < 4; ++e)
            (Layout::ALONG_K ? values[i][e] : values[i + e][d]) = conjugate_if<CONJUGATED>(widen(four.at[e]));
    }
}

template <class T, class U>
DEVICE void half_step_on_plain_cores(WarpPatch& patch, const T* a, const U* b, int first, int terms) {
    constexpr int ROWS = WarpPatch::ROWS, COLUMNS = WarpPatch::COLUMNS;
    // Wide integers take several instructions each, and unrolling them only slows the compiler.
    constexpr int UNROLL = sizeof(T) == 8 ? 1 : 2;
#pragma unroll UNROLL
    for (int done = 0; done < DEPTH / 2; done += 4) {
        const int depth = first + done;
        if (SHORT && depth >= terms)
            break;
        Sum rows[ROWS][4], columns[COLUMNS][4];
        load_fours<GatherA, CONJUGATED_a>(rows, a, depth,
                                          [](int i) { return warp_row() + WarpPatch::row(threadIdx.x % 32, i); });
        load_fours<GatherB, CONJUGATED_b>(columns, b, depth,
                                          [](int j) { return warp_column() + WarpPatch::column(threadIdx.x % 32, j); });
        // Each load of b is used up before the next is needed, which keeps few registers live.
#pragma unroll
        for (int v = 0; v < 4 * COLUMNS; ++v) {
            const int j = B_ALONG_K ? v / 4 : v % COLUMNS, d = B_ALONG_K ? v % 4 : v / COLUMNS;
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                patch.sums[i][j] = multiply_add(rows[i][d], columns[j][d], patch.sums[i][j]);
        }
    }
}

// Sums the tile's steps of k. On return the block is done with `shared`.
template <class A = InputA, class B = InputB>
DEVICE void multiply_tile(WarpPatch& patch, u8* shared, const GatherA& a, const GatherB& b, const Modes<K_RANK>& k,
                          const Tile& tile) {
    constexpr int A_BYTES = GatherA::ELEMENTS * sizeof(A), STAGE = A_BYTES + GatherB::ELEMENTS * sizeof(B);
    const auto tile_a = [&](int stage) { return reinterpret_cast<A*>(shared + stage * STAGE); };
    const auto tile_b = [&](int stage) { return reinterpret_cast<B*>(shared + stage * STAGE + A_BYTES); };
    patch = {};
    // Past the last step a load reads nothing, so the loop below has no branch.
    const auto load = [&](int stage, Index step) {
        const Index first = step < tile.end_step ? tile.first_term(step) : k.count;
        if (!SHORT || step < tile.end_step)
            a.load(tile_a(stage), k, first), b.load(tile_b(stage), k, first);
        commit_copies();
    };
    const auto half_step = [&](int stage, Index step, int first) {
        if constexpr (TENSOR_CORES)
            half_step_on_tensor_cores(patch, tile_a(stage), tile_b(stage), first);
        else
            half_step_on_plain_cores(patch, tile_a(stage), tile_b(stage), first,
                                     min(k.count - tile.first_term(step), Index(DEPTH)));
    };
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; ++stage)
        load(stage, tile.first_step + stage);
    int oldest = 0, free = STAGES - 1;
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step) {
        await_copies<STAGES - 2>();
        __syncthreads();
        // Loading in mid-step lets the arithmetic on addresses hide among the multiplies.
        half_step(oldest, step, 0);
        load(free, step + STAGES - 1);
        half_step(oldest, step, DEPTH / 2);
        free = oldest;
        oldest = oldest == STAGES - 1 ? 0 : oldest + 1;
    }
    await_copies<0>();
    __syncthreads();
}
