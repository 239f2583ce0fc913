// Surveys lines that are too long for `halve.cu` to hold. `strips.cuh` says how work maps to threads.
#include "halves/strips.cuh"

KERNEL(survey, THREADS) {
    await_predecessor();
    with_strip(blockIdx.x, parameter, [&](const auto& strip) { strip.survey(k); });
}
