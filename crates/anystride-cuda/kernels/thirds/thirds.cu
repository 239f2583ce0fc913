// Any f32 or complex64 contraction on the tensor cores in one launch, from compute capability 8.0 on: six products of
// bf16 thirds.
//
// Each block takes whole tiles of the schedule. It gathers tiles through any modes, STAGES at a time, and cuts
// them as `products.cuh` says.
//
// A tile with a sum that is not finite, or that is small enough for lost bits to matter, is computed again by plain
// multiply-adds.
//
// Constants: those of the headers, BATCH_RANK, K_RANK, STAGES, RESIDENT and TAKES_TURNS. Shared memory holds up to 1
// KiB for alignment, the planes, and from STAGES_START on the stages. The epilogue uses the planes' place, while the
// next tile's first steps arrive.
#include "thirds/products.cuh"
#include "tiled/cluster.cuh"
#include "tiled/contraction.cuh"
#include "tiled/patch.cuh"

using WarpPatch = Patch<2, COLUMNS / 4>;
constexpr int B_START = TILE_M / 64 * GatherA::ELEMENTS, STAGE = B_START + GatherB::ELEMENTS;

// A tile's inputs, and its steps of k.
struct Inputs {
    GatherA a;
    GatherB b;
    Modes<K_RANK> k;
    Tile tile;
    int group; // the thread's warpgroup

    DEVICE Input* own_rows(Input* stage) const { return stage + group * GatherA::ELEMENTS; }
    DEVICE int lag() const { return TAKES_TURNS ? group : 0; }

    // Starts the loads of a step of b, and of the one `behind` it of a, as far as the tile has those.
    DEVICE void load(Input* stage, Index step, int behind) const {
        if (step - behind >= tile.first_step && step - behind < tile.end_step)
            a.load_quickly(own_rows(stage), k, tile.first_term(step - behind));
        if (step < tile.end_step)
            b.load_quickly(stage + B_START, k, tile.first_term(step));
        commit_copies();
    }

    DEVICE void fill(Input* stages) const {
#pragma unroll 1
        for (int stage = 0; stage < STAGES; ++stage)
            load(stages + stage * STAGE, tile.first_step + stage, lag());
    }
};

// The block meets once a step. After the meeting for a step, a warpgroup multiplies it and then cuts its rows of the
// next. If the block TAKES_TURNS, the second instead cuts its rows of this step and then multiplies, so the tensor
// cores always have work. Both cut their shares of b's next step. A stage holds what is cut between two meetings.
DEVICE void multiply_thirds(Sums& sums, Cutter& cutter, const Inputs& inputs, u8* planes, Input* stages) {
    const int lag = inputs.lag();
    await_copies<STAGES - 1>();
    __syncthreads();

    int present = 0, free = 0, half = 0; // the first two are where those stages start
    const auto meet = [&] {
        await_copies<STAGES - 2>();
        asm volatile("bar.sync 2, %0;" ::"n"(THREADS) : "memory");
        free = present, present = present == (STAGES - 1) * STAGE ? 0 : present + STAGE;
    };
    if (lag) {
        if (inputs.tile.first_step < inputs.tile.end_step)
            cut_columns(cutter, stages + B_START, planes, 0);
        publish_columns();
        meet();
    }
#pragma unroll 1
    for (Index step = inputs.tile.first_step; step < inputs.tile.end_step; ++step, half ^= 1) {
        if (step + lag < inputs.tile.end_step)
            cut_columns(cutter, stages + present + B_START, planes, half ^ lag);
        Fragments rows[SLICES];
        cut_rows(cutter, inputs.own_rows(stages + present), rows);
        if (!lag)
            publish_columns(), meet();
        const auto load = [&] {
            if (lag)
                publish_columns();
            inputs.load(stages + free, step + STAGES, lag);
        };
        multiply_step(sums, rows, shared_address(planes), half, load, [&] {
            if (lag)
                meet();
        });
    }
    if (TAKES_TURNS && !lag)
        meet();
}

DEVICE void multiply_plainly(WarpPatch& patch, const Inputs& inputs, Input* stage) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (Index step = inputs.tile.first_step; step < inputs.tile.end_step; ++step) {
        inputs.load(stage, step, 0);
        await_copies<0>();
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < TERMS; ++k) {
#pragma unroll
            for (int e = 0; e < COLUMNS / 2; ++e) {
                const Input a = inputs.own_rows(stage)[GatherA::position(own_row() + WarpPatch::row(lane, e % 2), k)];
                const Input b = stage[B_START + GatherB::position(WarpPatch::column(lane, e / 2), k)];
                patch.sums[e % 2][e / 2] = multiply_add(factor_a(a), factor_b(b), patch.sums[e % 2][e / 2]);
            }
        }
        __syncthreads();
    }
}

// Whether the block may keep its sums of this many terms. On return all threads are done with the stages.
DEVICE bool guard(const Sums& sums, const Cutter& cutter, const Target& to, f32 terms) {
    bool fails = !all_finite(sums);
    if (!__syncthreads_or(fails || cutter.lost_bits()))
        return true;

    // The bits of magnitudes are in their order.
    __shared__ u32 largest;
    if (threadIdx.x == 0)
        largest = 0;
    __syncthreads();
    atomicMax(&largest, __float_as_uint(cutter.largest));
    __syncthreads();
    const f32 least = least_trusted(__uint_as_float(largest), terms);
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
    Input* const stages = reinterpret_cast<Input*>(planes + STAGES_START);
    // The shuffles here show the compiler that lanes agree.
    const int group = TILE_M > 64 ? __shfl_sync(~0u, threadIdx.x / 128, 0) : 0;
    await_predecessor();
    const Schedule tiles = schedule.resolved();
    const auto begin = [&](Index index) {
        const Tile tile = tiles.tile(index);
        const Operands own = tiles.locate(operands, tile, batch);
        const Inputs inputs = {GatherA(own.a, tile.within<Cut::M>(m), tile.row + 64 * group),
                               GatherB(own.b, tile.within<Cut::N>(n), tile.column), tile.within<Cut::K>(k), tile,
                               group};
        inputs.fill(stages);
        return inputs;
    };
    if (blockIdx.x >= tiles.count)
        return;
    Inputs inputs = begin(blockIdx.x);
    for (Index index = blockIdx.x; index < tiles.count;) {
        Sums sums = {};
        Cutter cutter;
        multiply_thirds(sums, cutter, inputs, planes, stages);

        const Tile tile = inputs.tile;
        const auto rows = tile.within<Cut::M>(m);
        const auto columns = tile.within<Cut::N>(n);
        const Target target = {tiles.locate(operands, tile, batch), rows, columns,
                               tile.row + Index(threadIdx.x / 32 * 16), tile.column};
        WarpPatch patch = {};
        if (__shfl_sync(~0u, guard(sums, cutter, target, f32(tile.end_step - tile.first_step) * DEPTH), 0))
            join_real_and_imaginary(patch.sums, sums);
        else
            multiply_plainly(patch, inputs, stages);
        index = CLUSTERED ? tiles.count : index + gridDim.x;
        if (index < tiles.count)
            inputs = begin(index);
        if (join_parts<THREADS>(patch.sums, shared_address(shared), tiles, tile)) {
            patch.apply_formula(target);
            patch.store(target, reinterpret_cast<Out*>(planes));
        }
    }
}
