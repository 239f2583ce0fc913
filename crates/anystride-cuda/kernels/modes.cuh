// Modes, as the planner passes them: a flat index becomes an offset in each operand.
//
// Constants: INDEX (i32 or i64).
#pragma once
#include "arithmetic.cuh"
#include "convert.cuh"

using Index = INDEX;

// Division of any index that is not negative, by a multiplication and a shift.
struct Divisor {
    Index by, magic, shift;

    DEVICE Index quotient(Index index) const {
        if constexpr (sizeof(Index) == 4)
            return (__umulhi(index, magic) + u32(index)) >> shift;
        else
            return (__umul64hi(index, magic) + u64(index)) >> shift;
    }
};

// A stride or an offset for each operand, in elements. The compiler drops those that are not used.
struct Offsets {
    Index a, b, addend, out;

    DEVICE Offsets operator+(const Offsets& other) const {
        return {a + other.a, b + other.b, addend + other.addend, out + other.out};
    }
    DEVICE Offsets operator*(Index steps) const { return {a * steps, b * steps, addend * steps, out * steps}; }
};

struct Mode {
    Divisor extent;
    Offsets strides;
};

// Nested modes, fastest first.
template <int RANK>
struct Modes {
    Index count;
    Mode modes[RANK];

    DEVICE Offsets offsets(Index index) const {
        Offsets sum = {};
#pragma unroll
        for (int i = 0; i < RANK - 1; ++i) {
            const Index rest = modes[i].extent.quotient(index);
            sum = sum + modes[i].strides * (index - rest * modes[i].extent.by);
            index = rest;
        }
        return sum + modes[RANK - 1].strides * index;
    }
};
