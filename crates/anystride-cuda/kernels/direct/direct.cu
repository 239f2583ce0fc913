// A small contraction of halves or of f32 on the tensor cores, from compute capability 8.0 on.
//
// A block takes one tile. Each of its WARPS computes all of that tile for every WARPS'th step of k, from registers that
// it loads AHEAD steps before it needs them, and waits for no other. Their sums meet once, in shared memory.
//
// An f32 is multiplied as its thirds. A warp whose sums are not finite, or whose thirds have lost bits, starts again
// with plain multiply-adds.
//
// Constants: those of the headers; BATCH_RANK, K_RANK, TILE_N, WARPS, AHEAD and RESIDENT; for a and b, A_ALONG_K and
// A_WHOLE as `Reader` takes them.
#include "async.cuh"
#include "direct/reader.cuh"
#include "mma.cuh"
#include "thirds/cutter.cuh"
#include "tiled/cluster.cuh"
#include "tiled/contraction.cuh"
#include "tiled/patch.cuh"

using ReaderA = Reader<&Offsets::a, TILE_M, A_ALONG_K, A_WHOLE>;
using ReaderB = Reader<&Offsets::b, TILE_N, B_ALONG_K, B_WHOLE>;
// Those of each product of 16 × 8, as in `mma.cuh`.
using Sums = f32[TILE_M / 16][TILE_N / 8][4];
// The rows of the tile whose sums a warp adds up and writes.
using WarpPatch = Patch<(TILE_M / 8 + WARPS - 1) / WARPS, TILE_N / 4, 1, 4>;

// The padding puts the rows of a store in different banks.
constexpr int THREADS = 32 * WARPS, PITCH = TILE_N + (B_ALONG_K ? 8 : 4);

struct Step {
    ReaderA::Share a;
    ReaderB::Share b;
};

// A warp's inputs, and its terms of k.
struct Inputs {
    ReaderA a;
    ReaderB b;
    Modes<K_RANK> k;
    Index first, end;

    static constexpr Index STRIDE = WARPS * STEP_TERMS;

    DEVICE Step load(Index term) const { return {a.load(k, term), b.load(k, term)}; }

    // Makes zeros of the terms of a loaded step that are past the end of k.
    DEVICE const Step& trimmed(Step& step, Index term) const {
        if (k.count - term < STEP_TERMS)
            step.a.clear_terms_from(k.count - term), step.b.clear_terms_from(k.count - term);
        return step;
    }
};

DEVICE void multiply_halves(Sums& sums, const Step& step) {
#pragma unroll
    for (int e = 0; e < 2 * TILE_M / 16 * TILE_N / 8; ++e) {
        const int w = e / (TILE_M / 16 * TILE_N / 8) * 2, i = e % (TILE_M / 16) * 2,
                  j = e / (TILE_M / 16) % (TILE_N / 8);
        mma<Input>(sums[i / 2][j],
                   {step.a.word(i, w), step.a.word(i + 1, w), step.a.word(i, w + 1), step.a.word(i + 1, w + 1)},
                   {step.b.word(j, w), step.b.word(j, w + 1)});
    }
    // Or the compiler would start the next loads sooner, and then wait for them in order to move their registers.
#pragma unroll
    for (int e = 0; e < TILE_M / 16 * TILE_N / 8; ++e)
        asm volatile("" : "+f"(sums[e / (TILE_N / 8)][e % (TILE_N / 8)][0])::"memory");
}

// The step's products start from zero, since tensor cores cut their sums rather than round them.
DEVICE void multiply_thirds(Sums& sums, Cutter& cutter, const Step& step) {
    const auto cut = [&](const auto& share, int i, int pair, auto& thirds, int index) {
        cutter.cut(__uint_as_float(share.word(i, 2 * pair)), __uint_as_float(share.word(i, 2 * pair + 1)), thirds,
                   index);
    };
    u32 rows[TILE_M / 16][3][4];
#pragma unroll
    for (int e = 0; e < TILE_M / 4; ++e)
        cut(step.a, e / 4 * 2 + e % 2, e / 2 % 2, rows[e / 4], e % 4);
#pragma unroll
    for (int j = 0; j < TILE_N / 8; ++j) {
        u32 column[3][2];
        cut(step.b, j, 0, column, 0), cut(step.b, j, 1, column, 1);
#pragma unroll
        for (int i = 0; i < TILE_M / 16; ++i) {
            f32 burst[4] = {};
#pragma unroll
            for (int pair = 0; pair < PAIRS; ++pair)
                mma<bf16>(burst, rows[i][OF_A[pair]], column[OF_B[pair]]);
#pragma unroll
            for (int e = 0; e < 4; ++e)
                sums[i][j][e] += burst[e];
        }
    }
}

// Each lane takes the terms of its rows and columns from the lanes that hold them.
DEVICE void multiply_plainly(Sums& sums, const Step& step) {
    const int lane = threadIdx.x % 32;
#pragma unroll 1
    for (int quad = 0; quad < 4; ++quad) {
#pragma unroll
        for (int e = 0; e < TILE_N; ++e) {
            const int w = e / (TILE_N / 4), j = e % (TILE_N / 4);
            const f32 b = __uint_as_float(__shfl_sync(~0u, step.b.word(j / 2, w), lane % 4 * 8 + j % 2 * 4 + quad));
#pragma unroll
            for (int i = 0; i < TILE_M / 8; ++i) {
                f32& sum = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
                sum = fmaf(__uint_as_float(__shfl_sync(~0u, step.a.word(i, w), lane / 4 * 4 + quad)), b, sum);
            }
        }
    }
}

DEVICE void multiply(Sums& sums, const Inputs& inputs) {
    Cutter cutter;
    Step steps[AHEAD];
#pragma unroll
    for (int i = 0; i < AHEAD; ++i)
        if (const Index term = inputs.first + i * Inputs::STRIDE; term < inputs.end)
            steps[i] = inputs.load(term);
#pragma unroll 1
    for (Index term = inputs.first; term < inputs.end;) {
#pragma unroll
        for (int i = 0; i < AHEAD; ++i, term += Inputs::STRIDE) {
            if (term >= inputs.end)
                continue;
            if constexpr (is_half<Input>)
                multiply_halves(sums, inputs.trimmed(steps[i], term));
            else
                multiply_thirds(sums, cutter, inputs.trimmed(steps[i], term));
            if (term + AHEAD * Inputs::STRIDE < inputs.end)
                steps[i] = inputs.load(term + AHEAD * Inputs::STRIDE);
        }
    }
    if constexpr (!is_half<Input>) {
        if (!__any_sync(~0u, !all_finite(sums) || cutter.lost_bits()))
            return;
        memset(sums, 0, sizeof(sums));
#pragma unroll 1
        for (Index term = inputs.first; term < inputs.end; term += Inputs::STRIDE)
            multiply_plainly(sums, inputs.trimmed(steps[0] = inputs.load(term), term));
    }
}

// Gives each warp the totals of its rows. On the way a lane's `i`th row lies at 8 × `i` + its group.
DEVICE void add_warps(WarpPatch& patch, const Sums& sums, f32* shared, int top) {
    const int lane = threadIdx.x % 32;
    f32* const own = shared + (threadIdx.x / 32 * TILE_M + lane / 4) * PITCH;
#pragma unroll
    for (int e = 0; e < TILE_M * TILE_N / 32; ++e) {
        const int i = e / (TILE_N / 4), j = e % (TILE_N / 4);
        own[8 * i * PITCH + ReaderB::line(lane % 4 * 2 + j % 2, j / 2)] = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
    __syncthreads();
#pragma unroll
    for (int e = 0; e < WarpPatch::ROWS * TILE_N / 16 && top < TILE_M; ++e) {
        const int i = e / (TILE_N / 16), j = e % (TILE_N / 16) * 4, row = top + WarpPatch::row(lane, i);
        const int place = A_ALONG_K ? row : row % ReaderA::EACH * 8 + row / ReaderA::EACH;
#pragma unroll
        for (int warp = 0; warp < WARPS; ++warp) {
            const auto run = *reinterpret_cast<const Vector<f32, 4>*>(shared + (warp * TILE_M + place) * PITCH +
                                                                      WarpPatch::column(lane, j));
#pragma unroll
            for (int r = 0; r < 4; ++r)
                patch.sums[i][j + r] = warp == 0 ? run.at[r] : patch.sums[i][j + r] + run.at[r];
        }
    }
}

using Arguments = Contraction;

KERNEL(direct, THREADS, RESIDENT) {
    extern __shared__ __align__(16) f32 shared[];
    // The shuffle shows the compiler that lanes agree.
    const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0), top = warp * 8 * WarpPatch::ROWS;
    const Tile tile = schedule.tile(blockIdx.x);
    const Operands own = schedule.locate(operands, tile, batch);
    const Inputs inputs = {ReaderA(own.a, m, tile.row), ReaderB(own.b, n, tile.column), k,
                           tile.first_term(tile.first_step + warp), min(k.count, tile.first_term(tile.end_step))};
    if (inputs.first < inputs.end)
        inputs.a.prefetch(k, inputs.first), inputs.b.prefetch(k, inputs.first);
    await_predecessor();
    Sums sums = {};
    multiply(sums, inputs);

    WarpPatch patch = {};
    add_warps(patch, sums, shared, top);
    if (join_parts<THREADS>(patch.sums, shared_address(shared), schedule, tile) && top < TILE_M) {
        const Target target = {own, m, n, tile.row + top, tile.column};
        patch.apply_formula(target);
        patch.store(target, nullptr);
    }
}
