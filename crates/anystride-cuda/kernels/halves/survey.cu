// The first pass: finds the largest magnitude and the non-zeros of each chunk of each line.
//
// It also clears what later passes add to: each line's loss, and the flags. `strips.cuh` says how work maps to threads.
#include "halves/strips.cuh"

KERNEL(survey, THREADS) {
    await_predecessor();
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *flags = {};
    with_strip(blockIdx.x, parameter, [&](const auto& strip, Element* tile) {
        Survey found = {0, NO_NONZERO};
        strip.for_each_run(tile, k, [&](Index first, const f32(&values)[RUN]) {
#pragma unroll
            for (int e = 0; e < RUN; ++e) {
                const u32 magnitude = __float_as_uint(values[e]) & 0x7fffffff;
                if (magnitude)
                    found.only = found.largest ? MANY_NONZEROS : i32(first) + e;
                found.largest = max(found.largest, magnitude);
            }
        });
        found.join_across_line();
        if (strip.inside() && threadIdx.x % 4 == 0) {
            strip.side.surveys[strip.flat_line() * strip.side.chunks + strip.chunk] = found;
            if (strip.chunk == 0)
                strip.side.lines[strip.flat_line()].lost = 0;
        }
    });
}
