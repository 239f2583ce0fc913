// Any f32 or complex64 contraction on the tensor cores in one launch, from compute capability 8.0 on: six products of
// bf16 thirds.
//
// Each block takes whole tiles of the schedule. It gathers tiles through any modes, STAGES at a time, and cuts
// them as `products.cuh` says. A stage holds one step of a and the next step of b, which is cut a step ahead.
//
// A tile with a sum that is not finite, or that is small enough for lost bits to matter, is computed again by plain
// multiply-adds.
//
// Constants: those of the headers, BATCH_RANK, K_RANK, STAGES and RESIDENT. Shared memory holds up to 1 KiB for
// alignment, the planes and the stages; the epilogue uses it after them.
#include "thirds/products.cuh"
#include "tiled/cluster.cuh"
#include "tiled/contraction.cuh"
#include "tiled/patch.cuh"

using WarpPatch = Patch<2, COLUMNS / 4>;
constexpr int STAGE = GatherA::ELEMENTS + GatherB::ELEMENTS;

// A tile's inputs, and its steps of k.
struct Inputs {
    GatherA a;
    GatherB b;
    Modes<K_RANK> k;
    Tile tile;

    // These start the loads of a step, unless it is outside the tile's.
    DEVICE void load_a(Input* stage, Index step) const {
        if (step < tile.end_step)
            a.load_quickly(stage, k, tile.first_term(step));
    }
    DEVICE void load_b(Input* stage, Index step) const {
        if (step < tile.end_step)
            b.load_quickly(stage + GatherA::ELEMENTS, k, tile.first_term(step));
        commit_copies();
    }
};

DEVICE void multiply_thirds(Sums& sums, Cutter& cutter, const Inputs& inputs, u8* planes, Input* stages) {
    inputs.load_b(stages, inputs.tile.first_step);
#pragma unroll 1
    for (int stage = 1; stage < STAGES; ++stage) {
        inputs.load_a(stages + stage * STAGE, inputs.tile.first_step + stage - 1);
        inputs.load_b(stages + stage * STAGE, inputs.tile.first_step + stage);
    }
    await_copies<STAGES - 1>();
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn)
        cut_columns(cutter, stages + GatherA::ELEMENTS, planes, 0, turn);

    int free = 0, half = 0;
#pragma unroll 1
    for (Index step = inputs.tile.first_step; step < inputs.tile.end_step; ++step, half ^= 1) {
        const int oldest = free == STAGES - 1 ? 0 : free + 1;
        await_copies<STAGES - 2>();
        __syncthreads();
        const auto load = [&](int input) {
            if (input == 0)
                inputs.load_a(stages + free * STAGE, step + STAGES - 1);
            else
                inputs.load_b(stages + free * STAGE, step + STAGES);
        };
        const auto cut = [&] {
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn)
                if (step + 1 < inputs.tile.end_step)
                    cut_columns(cutter, stages + oldest * STAGE + GatherA::ELEMENTS, planes, half ^ 1, turn);
        };
        multiply_step(sums, cutter, stages + oldest * STAGE, shared_address(planes), half, load, cut);
        free = oldest;
    }
}

DEVICE void multiply_plainly(WarpPatch& patch, const Inputs& inputs, Input* stage) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (Index step = inputs.tile.first_step; step < inputs.tile.end_step; ++step) {
        inputs.load_a(stage, step);
        inputs.load_b(stage, step);
        await_copies<0>();
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < TERMS; ++k) {
#pragma unroll
            for (int e = 0; e < COLUMNS / 2; ++e) {
                const Input a = stage[GatherA::position(threadIdx.x / 32 * 16 + WarpPatch::row(lane, e % 2), k)];
                const Input b = stage[GatherA::ELEMENTS + GatherB::position(WarpPatch::column(lane, e / 2), k)];
                patch.sums[e % 2][e / 2] = multiply_add(factor_a(a), factor_b(b), patch.sums[e % 2][e / 2]);
            }
        }
        __syncthreads();
    }
}

// Whether the block may keep its sums of this many terms. On return all threads are done with the stages.
DEVICE bool guard(const Sums& sums, const Cutter& cutter, const Target& to, f32 terms) {
    f32 nan_if_any = 0;
#pragma unroll
    for (int e = 0; e < TILE_N / 2; ++e)
        nan_if_any = fmaf(sums[e % 2][e / 2], 0, nan_if_any);
    if (!__syncthreads_or(nan_if_any != 0 || cutter.lost_bits()))
        return true;

    // The bits of magnitudes are in their order.
    __shared__ u32 largest;
    if (threadIdx.x == 0)
        largest = 0;
    __syncthreads();
    atomicMax(&largest, __float_as_uint(cutter.largest));
    __syncthreads();
    const f32 least = least_trusted(__uint_as_float(largest), terms);
    bool fails = nan_if_any != 0;
#pragma unroll
    for (int e = 0; e < TILE_N / 2; ++e)
        fails |= fabsf(sums[e % 2][e / 2]) < least &&
                 to.has(WarpPatch::row(to.lane, e % 2), WarpPatch::column(to.lane, e / 2 % (COLUMNS / 4)));
    return !__syncthreads_or(fails);
}

template <class T>
DEVICE void join_real_and_imaginary(T (&whole)[2][COLUMNS / 4], const Sums& sums) {
#pragma unroll
    for (int e = 0; e < COLUMNS / 2; ++e) {
        if constexpr (is_complex<T>)
            whole[e % 2][e / 2] = {sums[e % 2][e / 2], sums[e % 2][e / 2 + COLUMNS / 4]};
        else
            whole[e % 2][e / 2] = sums[e % 2][e / 2];
    }
}

using Arguments = Contraction;

KERNEL(thirds, THREADS, RESIDENT) {
    extern __shared__ __align__(16) u8 shared[];
    u8* const planes = shared + (-shared_address(shared) & 1023);
    Input* const stages = reinterpret_cast<Input*>(planes + 3 * PLANE_BYTES);
    await_predecessor();
    const Schedule tiles = schedule.resolved();
    for (Index index = blockIdx.x; index < tiles.count; index += gridDim.x) {
        const Tile tile = tiles.tile(index);
        const Operands own = tiles.locate(operands, tile, batch);
        const auto rows = tile.within<Cut::M>(m);
        const auto columns = tile.within<Cut::N>(n);
        const Inputs inputs = {GatherA(own.a, rows, tile.row), GatherB(own.b, columns, tile.column),
                               tile.within<Cut::K>(k), tile};
        Sums sums = {};
        Cutter cutter;
        multiply_thirds(sums, cutter, inputs, planes, stages);

        const Target target = {own, rows, columns, tile.row + Index(threadIdx.x / 32 * 16), tile.column};
        WarpPatch patch = {};
        if (guard(sums, cutter, target, f32(tile.end_step - tile.first_step) * DEPTH))
            join_real_and_imaginary(patch.sums, sums);
        else
            multiply_plainly(patch, inputs, stages);
        if (join_parts<THREADS>(patch.sums, shared_address(shared), tiles, tile)) {
            patch.apply_formula(target);
            patch.store(target, reinterpret_cast<Out*>(shared));
        }
        __syncthreads();
    }
}
