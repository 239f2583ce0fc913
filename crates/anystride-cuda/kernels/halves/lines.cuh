// What the halves plan knows of each line: a row of a, or a column of b, within one part of split-K.
//
// Constants: PARTS, which is 2 for complex inputs. Their real and imaginary parts are then lines of their own, so that
// each has its own scale. These come in turns of eight, which brings a result's four sums to one thread.
#pragma once
#include "modes.cuh"

// The low half is what the high half leaves, times this.
constexpr f32 LOW_SCALE = 0x1p11f;
// A scaled element under this has a subnormal high half, and may lose more than 2⁻²² of itself.
constexpr f32 TINY = 0x1p-14f;
// Losses are counted as integers in this unit, so that atomics add them up to the same bits in any order.
constexpr f32 LOSS_UNIT = 0x1p-45f;
// A sum is kept if the losses can move it by no more than this share of itself.
constexpr f32 TOLERANCE = 0x1p-20f;

// Values of `Line::only` that are no position.
constexpr i32 NO_NONZERO = -1, MANY_NONZEROS = -2, NOT_FINITE = -3;

// The line of the real parts of a row or column, and the number of lines that `count` of those take.
DEVICE Index first_line(Index index) { return PARTS == 1 ? index : index / 8 * 16 + index % 8; }
DEVICE Index count_lines(Index count) { return PARTS == 1 ? count : (count + 7) / 8 * 16; }

struct alignas(16) Line {
    f32 root;   // the line was divided by the square of this power of two; two factors cannot overflow early
    f32 weight; // its largest scaled magnitude, times LOSS_UNIT / TOLERANCE; NaN if no sum with it may be kept
    u32 lost;   // a bound on what its tiny elements lose, in all
    i32 only;   // the position of its one non-zero

    // Whether every sum of two such lines may be kept.
    DEVICE bool is_certain() const { return (lost == 0) & (weight >= 0); }
};

DEVICE f32 power_of_two(int exponent) { return __uint_as_float(u32(exponent + 127) << 23); }

// What a line holds, or a part of one. Four adjacent threads share a line.
struct alignas(8) Survey {
    u32 largest; // the bits of its largest magnitude, which order NaN above infinity
    i32 only;    // as in `Line`

    DEVICE void join(const Survey& other) {
        largest = max(largest, other.largest);
        only = only == NO_NONZERO ? other.only : other.only == NO_NONZERO ? only : MANY_NONZEROS;
    }

    // A complex term counts as not zero, or as not finite, if either of its parts does.
    DEVICE void join_other_part(const Survey& other) {
        join({other.largest < 0x7f800000 ? 0 : other.largest, other.only == only ? NO_NONZERO : other.only});
    }

    DEVICE void join_across_line() {
        for (int distance = 1; distance < 4; distance *= 2)
            join({__shfl_xor_sync(~0u, largest, distance), __shfl_xor_sync(~0u, only, distance)});
    }

    // The whole line before its losses are known. An even power of two brings its largest magnitude into [2¹³, 2¹⁵).
    DEVICE Line line(f32& inverse_root) const {
        const bool finite = largest < 0x7f800000;
        const int exponent = finite && largest ? (ilogbf(__uint_as_float(largest)) - 13) >> 1 : 0;
        inverse_root = power_of_two(-exponent);
        const f32 weight = __uint_as_float(largest) * inverse_root * inverse_root * (LOSS_UNIT / TOLERANCE);
        return {power_of_two(exponent), finite && only < 0 ? weight : __uint_as_float(~0u), 0,
                finite ? only : NOT_FINITE};
    }
};

// The halves of two scaled values.
DEVICE void halve_pair(f32 x, f32 y, u32& highs, u32& lows) {
    highs = pack_halves<f16>(x, y);
    lows = pack_halves<f16>((x - widen(f16{u16(highs)})) * LOW_SCALE, (y - widen(f16{u16(highs >> 16)})) * LOW_SCALE);
}

// A sum that has overflowed is not.
DEVICE bool trusted(f32 scaled_sum, const Line& row, const Line& column) {
    const f32 least = fmaf(f32(row.lost), column.weight, row.weight * f32(column.lost));
    return least <= fabsf(fmaf(scaled_sum, 0, scaled_sum));
}

// What a launch tells those after it.
struct Flags {
    u32* any_marked; // whether any sum was left unwritten
    u8* has_low;     // for each strip, if any of its low halves is not zero, 1 if it serves a and 2 if it serves b
    Index strips;
};

// The guard's places in the scratch.
struct Guard {
    Line *rows, *columns;
    u16* marks;
    Flags flags;
    Modes<BATCH_RANK + 1> firsts; // the batch and then the parts, with strides in a and b that count lines
};
