// A product of 8-bit inputs with scales, or of one such input and a half type, on Hopper's tensor cores. Both lie along
// k, and TMA can read them.
//
// A step is 128 terms. Its products start from zero, since fp8's sums keep only about 14 bits, and join the total
// times any scales that change along k. The other scales apply at the end. Beside a half type, `a` is the 8-bit input,
// and each warp widens its rows in registers.
//
// `pipeline.cuh` says how work maps to threads. Constants: those of the headers; A_SCALING and B_SCALING; BY_COLUMN,
// whether b's scale may differ within a tile.
#include "tiled/cluster.cuh"
#include "tiled/patch.cuh"
#include "tiled/pipeline.cuh"

enum class Scaling { None, AtEnd, EachStep };

using WarpPatch = Patch<2, TILE_N / 4>;
using Burst = Choose<same<InputA, i8> && same<InputB, i8>, i32, f32>[2][TILE_N / 4];

struct Scale {
    const f32* values;
    Index shift;        // from a row or a column to its block
    Index along, depth; // the strides from one such block to the next, and from one step to the next

    DEVICE f32 at(Index line, Index step) const { return values[(line >> shift) * along + step * depth]; }
};

// The steps whose scales are read together, that many steps before they are needed.
constexpr int AHEAD = 4;

// The scales that apply to a thread's sums at one time. Four lanes that share a row or a column read its scale for one
// step each.
template <Scaling WHEN>
struct Factors {
    static constexpr int COLUMNS = BY_COLUMN && B_SCALING == WHEN ? WarpPatch::COLUMNS : 1;
    f32 rows[2], columns[COLUMNS];

    DEVICE Factors(const Scale& a, const Scale& b, const Target& to, Index first, Index last) {
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const Index row = min(to.row + WarpPatch::row(to.lane, i), to.m.count - 1);
            rows[i] = A_SCALING == WHEN ? a.at(row, min(first + to.lane % 4, last)) : 1;
        }
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) {
            const Index column = min(to.column + WarpPatch::column(to.lane, j), to.n.count - 1);
            columns[j] = B_SCALING == WHEN ? b.at(column, min(first + to.lane / 4 % 4, last)) : 1;
        }
    }

    // Those of the step that is this many after the first.
    DEVICE Factors after(int steps) const {
        const int lane = threadIdx.x % 32;
        Factors own = *this;
#pragma unroll
        for (int i = 0; A_SCALING == WHEN && i < 2; ++i)
            own.rows[i] = __shfl_sync(~0u, rows[i], (lane & ~3) + steps);
#pragma unroll
        for (int j = 0; B_SCALING == WHEN && j < COLUMNS; ++j)
            own.columns[j] = __shfl_sync(~0u, columns[j], 4 * steps + lane % 4);
        return own;
    }

    DEVICE f32 at(int i, int j) const { return rows[i] * columns[j % COLUMNS]; }

    // One scale after the other, since the product of two small ones may underflow.
    DEVICE f32 applied(f32 sum, int i, int j) const { return sum * rows[i] * columns[j % COLUMNS]; }
};

// Two adjacent terms as halves, which hold every 8-bit number exactly.
template <class Half, class T>
DEVICE u32 widen_pair(u16 pair) {
    if constexpr (same<T, i8>) {
        return pack_halves<Half>(f32(i32(i8(pair))), f32(i32(i8(pair >> 8))));
    } else {
        u32 halves = __byte_perm(pair, 0, 0x1404);
        if constexpr (same<T, f8e4m3>)
            asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
        return same<Half, f16> ? halves : pack_halves<Half>(widen(f16{u16(halves)}), widen(f16{u16(halves >> 16)}));
    }
}

DEVICE void start_step(Burst& burst, const Ring& ring) {
#if FROM_REGISTERS
    const int row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    u32 rows[DEPTH / 16][4];
#pragma unroll
    for (int e = 0; e < DEPTH / 4; ++e) {
        const u32 place = swizzled(ring.a(), row + e % 2 * 8, e / 4) + e / 2 % 2 * 8 + threadIdx.x % 4 * 2;
        u16 pair;
        asm volatile("ld.shared.b16 %0, [%1];" : "=h"(pair) : "r"(place) : "memory");
        rows[e / 4][e % 4] = widen_pair<InputB, InputA>(pair);
    }
    begin_products();
#pragma unroll
    for (int slice = 0; slice < DEPTH / 16; ++slice)
        wgmma_from_registers<InputB>(burst, rows[slice], ring.b(slice / SLICES), slice % SLICES, slice > 0);
#else
    const u32 own_rows = Ring::own_rows();
    begin_products();
#pragma unroll
    for (int slice = 0; slice < SLICES; ++slice)
        wgmma<InputA, InputB>(burst, ring.a() + own_rows, ring.b(), slice, slice > 0);
#endif
    commit_products();
}

// Whether registers allow a step to start before the last is added. A narrow tile's step takes longer to come back than
// to multiply.
constexpr bool OVERLAPS = !FROM_REGISTERS && TILE_N <= 64;

// Adds COUNT steps to the total, of which the first is that many after the first of `scales`.
template <int COUNT>
DEVICE void add_steps(WarpPatch& total, Ring& ring, const Factors<Scaling::EachStep>& scales, int first) {
    Burst bursts[2];
    Ring oldest = ring;
    const auto start = [&](int step) { ring.await_full(), start_step(bursts[step % 2], ring), ring.advance(); };
    start(0);
#pragma unroll
    for (int step = 0; step < COUNT; ++step, oldest.advance()) {
        const bool has_next = step + 1 < COUNT;
        if (has_next)
            start(step + 1);
        const auto factors = scales.after(first + step);
        has_next ? await_products<1>() : await_products<0>();
        pin(bursts[step % 2]);
        oldest.release();
#pragma unroll
        for (int e = 0; e < TILE_N / 2; ++e) {
            f32& sum = total.sums[e % 2][e / 2];
            sum = fmaf(f32(bursts[step % 2][e % 2][e / 2]), factors.at(e % 2, e / 2), sum);
        }
        pin(total.sums);
    }
}

struct Arguments {
    Feed feed;
    Operands operands;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Scale a_scale, b_scale;
    Modes<BATCH_RANK> scale_batch;
};

KERNEL(scaled, THREADS, RESIDENT) {
    extern __shared__ __align__(16) Out stages[];
    const auto consume = [&](Ring& ring, const Tile& tile, Index row) {
        const auto aim = [&] {
            return Target{feed.schedule.locate(operands, tile, feed.batch), m, n, row, tile.column};
        };
        Scale a = a_scale, b = b_scale;
        a.values += scale_batch.offsets(tile.batch).a, b.values += scale_batch.offsets(tile.batch).b;
        WarpPatch patch = {};
        const Target early = aim();
        patch.prefetch_addend(early);
        const Factors<Scaling::AtEnd> last(a, b, early, 0, 0);
        Factors<Scaling::EachStep> next(a, b, early, tile.first_step, tile.end_step - 1);
#pragma unroll 1
        for (Index first = tile.first_step; first < tile.end_step; first += AHEAD) {
            const auto present = next;
            next = {a, b, early, first + AHEAD, tile.end_step - 1};
            const int steps = min(Index(AHEAD), tile.end_step - first);
            if (OVERLAPS && steps == AHEAD) {
                add_steps<OVERLAPS ? AHEAD : 1>(patch, ring, present, 0);
                continue;
            }
#pragma unroll 1
            for (int step = 0; step < steps; ++step)
                add_steps<1>(patch, ring, present, step);
        }

        const Target target = aim();
        if (!join_parts<32 * CONSUMER_WARPS>(patch.sums, ring.start, feed.schedule, tile))
            return;
#pragma unroll
        for (int e = 0; e < TILE_N / 2; ++e)
            patch.sums[e % 2][e / 2] = last.applied(patch.sums[e % 2][e / 2], e % 2, e / 2);
        patch.apply_formula(target);
        patch.store(target, stages);
    };
    run_pipeline(
        stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed, [] { return Planes{1, B_PLANES}; },
        consume);
}
