// Cuts f32 values into thirds: three bf16 numbers whose sum is the value.
#pragma once
#include "convert.cuh"

constexpr int HIGH = 0, MIDDLE = 1, LOW = 2;

// The pairs of thirds, from the smallest product to the largest. The three that are left out are under 2⁻²⁴ of it.
constexpr int PAIRS = 6, OF_A[PAIRS] = {LOW, HIGH, MIDDLE, MIDDLE, HIGH, HIGH},
              OF_B[PAIRS] = {HIGH, LOW, MIDDLE, HIGH, MIDDLE, HIGH};

// One thread's cuts, and what the guard must know of them.
//
// The thirds are exact unless a value has bits under 2⁻¹³³, the least bf16. An infinity, a NaN, or a value that rounds
// to infinity has a NaN among its thirds, which spreads to all of its sums.
struct Cutter {
    u32 remainders = 0; // the bits of all low thirds, before they were cut to 16
    f32 largest = 0;

    // Puts two values' thirds at `index` of each third's words. `x` takes the lower half of a word.
    template <int WORDS>
    DEVICE void cut(f32 x, f32 y, u32 (&thirds)[3][WORDS], int index) {
        largest = fmaxf(largest, fmaxf(fabsf(x), fabsf(y)));
#pragma unroll
        for (int third = HIGH; third < LOW; ++third) {
            const u32 both = thirds[third][index] = pack_halves<bf16>(x, y);
            x -= __uint_as_float(both << 16), y -= __uint_as_float(both & 0xffff0000);
        }
        thirds[LOW][index] = __byte_perm(__float_as_uint(x), __float_as_uint(y), 0x7632);
        remainders |= __float_as_uint(x) | __float_as_uint(y);
    }

    DEVICE bool lost_bits() const { return remainders & 0xffff; }
};

// The least sum of this many terms that lost bits cannot move by more than 2⁻²¹ of itself, if no value exceeds
// `largest`.
DEVICE f32 least_trusted(f32 largest, f32 terms) { return largest * 0x1p-111f * terms; }
