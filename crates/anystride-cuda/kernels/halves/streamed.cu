// The product of `guarded.cu` for an `a` that is read once, where it lies: each warp halves its rows in registers.
//
// With no survey, a row is scaled anew for each step, by its largest magnitude there. So all three products start from
// zero in each step, and join the total by a multiply-add that undoes the scaling. What the guard must know of a row is
// gathered on the way. An `a` of a half type has no low halves.
//
// `pipeline.cuh` says how work maps to threads. Constants: those of the headers, and BURST.
#include "halves/guard.cuh"
#include "mma.cuh"

constexpr bool LOW_A = !is_half<InputA>;
static_assert(STAGES >= 3, "each warpgroup looks a stage ahead");

// A thread's share of a step: four terms of each slice, for each of its two rows.
using Terms = f32[2][4 * SLICES];

// Where in its step a term lies. For f32 along k, that is the order in which `halve.cu` then writes b.
DEVICE int depth_of(int term) {
    const int quad = threadIdx.x % 4;
    return term / 2 * 8 + (LOW_A && A_ALONG_K ? term % 2 * 4 + quad : 2 * quad + term % 2);
}

template <class T>
DEVICE void load_terms(Terms& terms, const Ring& ring) {
    const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
    if constexpr (sizeof(T) == 4 && !A_ALONG_K) {
#pragma unroll
        for (int e = 0; e < 8 * SLICES; ++e) {
            const int row = top + e % 2 * 8 + lane / 4, depth = depth_of(e / 2);
            const u32 place =
                swizzled(ring.a(e / (4 * SLICES)) + row / 32 * 4096, depth % 32, row % 32 / 4) + row % 4 * 4;
            asm volatile("ld.shared.f32 %0, [%1];" : "=f"(terms[e % 2][e / 2]) : "r"(place) : "memory");
        }
    } else {
        // Each load brings two pieces of both rows.
        constexpr int EACH = 8 / sizeof(T);
#pragma unroll
        for (int load = 0; load < 4 * SLICES / EACH; ++load) {
            u32 words[4];
            if constexpr (A_ALONG_K)
                load_matrices<false>(words, swizzled(ring.a(load / 4), top + lane % 16, load % 4 * 2 + lane / 16));
            else
                load_matrices<true>(words, swizzled(ring.a() + top / 64 * 8192, 16 * load + lane / 16 * 8 + lane % 8,
                                                    top % 64 / 8 + lane / 8 % 2));
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                if constexpr (sizeof(T) == 4) {
                    terms[i % 2][2 * load + i / 2] = __uint_as_float(words[i]);
                } else {
                    terms[i % 2][4 * load + i / 2 * 2] = widen(T{u16(words[i])});
                    terms[i % 2][4 * load + i / 2 * 2 + 1] = widen(T{u16(words[i] >> 16)});
                }
            }
        }
    }
}

// What a thread has seen of one row. The four threads of the row agree on the survey.
struct Row {
    Survey survey = {0, NO_NONZERO};
    f32 lost = 0; // in units of LOSS_UNIT, before scaling, over 2³² so that it cannot overflow

    // Takes in a step's terms, and returns the exponent of the power of two that they are to be divided by.
    DEVICE int take(const f32 (&terms)[4 * SLICES], Index first) {
        // The bits of a magnitude, doubled. For the least that is not zero, they are 1 less.
        u32 most = 0, least = ~0u;
#pragma unroll
        for (int e = 0; e < 4 * SLICES; ++e)
            most = max(most, __float_as_uint(terms[e]) * 2), least = min(least, __float_as_uint(terms[e]) * 2 - 1);
        most = max(most, __shfl_xor_sync(~0u, most, 1));
        most = max(most, __shfl_xor_sync(~0u, most, 2));
        if (__any_sync(~0u, survey.only != MANY_NONZEROS)) {
            Survey step = {0, NO_NONZERO};
#pragma unroll
            for (int e = 0; e < 4 * SLICES; ++e)
                if (terms[e] != 0)
                    step.only = step.only == NO_NONZERO ? i32(first) + depth_of(e) : MANY_NONZEROS;
            step.join_across_line();
            survey.join(step);
        }
        survey.largest = max(survey.largest, most / 2);
        // The largest comes to [2¹⁴, 2¹⁵), unless the sums would then be subnormal once they are unscaled.
        const int exponent = min(max(int(most >> 24) - 127 - 14, -90), 113);
        if (least < (u32(exponent + 127 - 14) << 24) - 1)
            lost =
                fmaf(4 * SLICES * (LOW_A ? 0x1p-35f : 0x1p-25f) / LOSS_UNIT * 0x1p-32f, power_of_two(exponent), lost);
        return exponent;
    }

    // The row as `halve.cu` would describe it, and what its sums must be multiplied by, twice, to be scaled so.
    DEVICE Line finish(f32& inverse_root) {
        lost += __shfl_xor_sync(~0u, lost, 1);
        lost += __shfl_xor_sync(~0u, lost, 2);
        Line line = survey.line(inverse_root);
        const f32 scaled = lost * inverse_root * inverse_root;
        line.lost = __float2uint_ru(scaled * 0x1p32f);
        line.weight = scaled < 1 ? line.weight : __uint_as_float(~0u);
        return line;
    }
};

// Adds each row of the finished products to the total, times its factor.
DEVICE void promote(WarpPatch& total, WarpPatch& burst, f32 upper, f32 lower) {
    pin(burst.sums);
#pragma unroll
    for (int e = 0; e < TILE_N / 2; ++e)
        total.sums[e % 2][e / 2] = fmaf(burst.sums[e % 2][e / 2], e % 2 ? lower : upper, total.sums[e % 2][e / 2]);
    pin(total.sums);
}

template <bool LOW_B>
DEVICE void multiply_halves(WarpPatch& total, Row (&rows)[2], Ring& ring, const Tile& tile) {
    constexpr bool CROSSED = LOW_A || LOW_B;
    WarpPatch burst = {};
    total = {};
    Terms terms;
    int exponents[2];
    const auto take = [&](Index step) {
        ring.await_full();
        load_terms<InputA>(terms, ring);
#pragma unroll
        for (int i = 0; i < 2; ++i)
            exponents[i] = rows[i].take(terms[i], step * DEPTH);
    };
    if (tile.is_void())
        return;
    take(tile.first_step);
#pragma unroll 1
    for (Index step = tile.first_step; step < tile.end_step; ++step) {
        const Ring stage = ring;
        ring.advance();
        const f32 upper = power_of_two(exponents[0]), lower = power_of_two(exponents[1]);
        u32 highs[SLICES][4], lows[SLICES][4];
#pragma unroll
        for (int e = 0; e < 4 * SLICES; ++e) {
            const f32 scale = power_of_two(-exponents[e % 2]), *const pair = &terms[e % 2][e / 2 * 2];
            halve_pair(__fmul_rn(pair[0], scale), __fmul_rn(pair[1], scale), highs[e / 4][e % 4], lows[e / 4][e % 4]);
            asm volatile("" : "+r"(highs[e / 4][e % 4]));
            if constexpr (LOW_A)
                asm volatile("" : "+r"(lows[e / 4][e % 4]));
        }

        await_turn();
        pin(burst.sums);
        if constexpr (CROSSED) {
            begin_products();
#pragma unroll
            for (int slice = 0; slice < SLICES; ++slice) {
                if constexpr (LOW_B)
                    wgmma_from_registers<f16>(burst.sums, highs[slice], stage.b(LOW), slice, slice > 0);
                if constexpr (LOW_A)
                    wgmma_from_registers<f16>(burst.sums, lows[slice], stage.b(HIGH), slice, slice > 0 || LOW_B);
            }
            commit_products();
            await_products<0>();
            pass_turn();
            promote(total, burst, upper / LOW_SCALE, lower / LOW_SCALE);
        }
#pragma unroll
        for (int first = 0; first < SLICES; first += BURST) {
            begin_products();
#pragma unroll
            for (int slice = first; slice < first + BURST; ++slice)
                wgmma_from_registers<f16>(burst.sums, highs[slice], stage.b(HIGH), slice, slice > first);
            commit_products();
            if (!CROSSED && first == 0)
                pass_turn();
            if (first + BURST == SLICES && step + 1 < tile.end_step)
                take(step + 1);
            await_products<0>();
            if (first + BURST == SLICES)
                stage.release();
            promote(total, burst, upper, lower);
        }
    }
}

KERNEL(streamed, THREADS, RESIDENT) {
    extern __shared__ __align__(16) Out stages[];
    Planes planes = {};
    const auto consume = [&](Ring& ring, const Tile& tile, Index row) {
        const auto own_rows = tile.within<Cut::M>(m);
        const auto own_columns = tile.within<Cut::N>(n);
        const auto aim = [&] {
            return Target{feed.schedule.locate(operands, tile, feed.batch), own_rows, own_columns, row, tile.column};
        };
        WarpPatch patch;
        Row rows[2];
        patch.prefetch_addend(aim());
        // The shuffle shows the compiler that lanes agree.
        if (__shfl_sync(~0u, planes.b == 2, 0))
            multiply_halves<true>(patch, rows, ring, tile);
        else
            multiply_halves<false>(patch, rows, ring, tile);

        Line lines[2];
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            f32 inverse_root;
            lines[i] = rows[i].finish(inverse_root);
#pragma unroll
            for (f32& sum : patch.sums[i])
                sum = sum * inverse_root * inverse_root;
        }
        const Target target = aim();
        if (write_trusted(patch.sums, target, lines, parameter, tile, stages)) {
            // Every tile of a row finds the same line.
            for (int i = 0; i < 2; ++i)
                if (const Index own = row + WarpPatch::row(target.lane, i); own < own_rows.count)
                    guard.rows[guard.firsts.offsets(feed.schedule.member(tile)).a + own] = lines[i];
        }
    };
    begin_turns();
    run_pipeline(
        stages + CONSUMER_WARPS * WarpPatch::STAGE_ELEMENTS, parameter.feed,
        [&] { return planes = {A_PLANES, count_planes(guard.flags).b}; }, consume);
}
