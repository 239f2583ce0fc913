// Scales each line, writes its high and low f16 halves with k adjacent, and bounds its loss.
//
// If the lines are SURVEYED, strips are taken in the reverse of `survey.cu`'s order, so that the first are still in L2.
// Otherwise each block surveys its strip as it holds it, and a line's chunks are the blocks of a cluster if CLUSTERED.
// `strips.cuh` says how work maps to threads.
#include "halves/strips.cuh"

// In units of LOSS_UNIT, rounded up. A tiny element loses at most 2⁻³⁶ to the rounding of its low half, and as much
// again to the product of low halves that is left out; and by neither more than itself.
DEVICE u32 loss(f32 scaled) { return max(1u, __float2uint_ru(fminf(2 * fabsf(scaled), 0x1p-35f) / LOSS_UNIT)); }

// The bits of two halves but for their signs.
constexpr u32 SIGNS_APART = 0x7fff7fff;

// The bits that are set in any of these words.
template <int COUNT>
DEVICE u32 joined(const void* words) {
    u32 bits = 0;
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        bits |= static_cast<const u32*>(words)[i];
    return bits;
}

KERNEL(halve, THREADS) {
    await_predecessor();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *flags.any_marked = 0;
    const Index number = SURVEYED ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    with_strip(number, parameter, [&](const auto& strip) {
        if constexpr (!SURVEYED) {
            strip.survey(k);
            if constexpr (CLUSTERED)
                sync_cluster();
            else
                __syncthreads();
        }
        Survey whole = strip.surveyed(strip.flat_line());
        if constexpr (PARTS == 2)
            whole.join_other_part(strip.surveyed(strip.flat_line() ^ 8));

        f32 inverse_root;
        const Line found = whole.line(inverse_root);
        Line& line = strip.side.lines[strip.flat_line()];
        // Other blocks add to its loss meanwhile.
        if (strip.leads())
            line.root = found.root, line.weight = found.weight, line.only = found.only;

        f16* const high = strip.side.halves + (i64(strip.batch) * 2 * strip.lines + strip.line) * pitch;
        f16* const low = high + i64(strip.lines) * pitch;
        u32 lost = 0, any_low = 0;
        bool dropped = false;
        strip.for_each_run(k, SURVEYED, [&](Index first, const f32(&values)[RUN]) {
            Vector<u32, RUN / 2> highs, lows;
            f32 scaled[RUN];
            bool any_tiny = false;
#pragma unroll
            for (int e = 0; e < RUN; ++e) {
                scaled[e] = __fmul_rn(__fmul_rn(values[e], inverse_root), inverse_root);
                any_tiny |= fabsf(scaled[e]) < TINY && values[e] != 0;
            }
#pragma unroll
            for (int pair = 0; pair < RUN / 2; ++pair)
                halve_pair(scaled[SHUFFLED ? pair : 2 * pair], scaled[SHUFFLED ? pair + 4 : 2 * pair + 1],
                           highs.at[pair], lows.at[pair]);
            if (any_tiny) {
#pragma unroll
                for (int e = 0; e < RUN; ++e)
                    lost += fabsf(scaled[e]) < TINY && values[e] != 0 ? loss(scaled[e]) : 0;
                // Values of 11 bits have low halves only where they are tiny, which is rare. Once for each thread,
                // those count as lost, so that they do not cost the whole input its product of low halves.
                if (!dropped && !(joined<RUN>(values) & 0x1fff) && joined<RUN / 2>(lows.at) & SIGNS_APART) {
                    dropped = true, lows = {};
                    lost += RUN * u32(0x1p-25f / LOSS_UNIT);
                }
            }
            any_low |= joined<RUN / 2>(lows.at);
            if (strip.inside() && first < pitch) {
                *reinterpret_cast<decltype(highs)*>(high + first) = highs;
                *reinterpret_cast<decltype(lows)*>(low + first) = lows;
            }
        });
        if (strip.inside() && lost)
            atomicAdd(&line.lost, lost);
        if (const bool any = __syncthreads_or(any_low & SIGNS_APART); threadIdx.x == 0)
            flags.has_low[number] = !any ? 0 : flags.strips == strips_of_a ? 3 : number < strips_of_a ? 1 : 2;
    });
}
