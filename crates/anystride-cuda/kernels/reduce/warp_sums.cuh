// One warp's ROWS × COLUMNS sums over the panels in shared memory, in two forms with one interface:
//
// - `add` takes the terms of the panels' first `depth` steps that fall to the warp with this number among WARPS_K;
// - `write` stores the warp's totals, row-major with the given pitch.
//
// Rows and columns beyond the panels' own give sums that are never used.
//
// Constants: ROWS, COLUMNS, WARPS_K, READ_A and READ_B (the adjacent elements that one read of each panel takes).
#pragma once
#include "mma.cuh"
#include "reduce/panel.cuh"

constexpr int power_of_two_from(int least) { return least <= 1 ? 1 : 2 * power_of_two_from((least + 1) / 2); }

// On the ordinary cores. Every lane holds all the sums, for every 32nd step of k.
struct PlainSums {
    static constexpr int COUNT = power_of_two_from(ROWS * COLUMNS);
    Sum sums[COUNT] = {};

    template <int READ, int LENGTH, class P>
    static DEVICE void read(typename P::Factor (&values)[LENGTH], const P& panel, int origin, int k) {
#pragma unroll
        for (int i = 0; i < LENGTH; i += READ) {
            const auto adjacent = read_shared<Vector<typename P::Element, READ>>(origin + panel.offset(i, k));
#pragma unroll
            for (int e = 0; e < READ; ++e)
                values[i + e] = P::factor(adjacent.at[e]);
        }
    }

    template <class A, class B>
    DEVICE void add(const A& a, int origin_a, const B& b, int origin_b, int warp, int depth) {
        constexpr int STEPS_AT_ONCE = COUNT <= (sizeof(Sum) < 16 ? 16 : 4) ? 4 : 2;
#pragma unroll STEPS_AT_ONCE
        for (int k = 32 * warp + threadIdx.x % 32; k < depth; k += 32 * WARPS_K) {
            typename A::Factor x[ROWS];
            typename B::Factor y[COLUMNS];
            read<READ_A>(x, a, origin_a, k);
            read<READ_B>(y, b, origin_b, k);
#pragma unroll
            for (int i = 0; i < ROWS * COLUMNS; ++i)
                sums[i] = multiply_add(x[i / COLUMNS], y[i % COLUMNS], sums[i]);
        }
    }

    // In each round a lane keeps half of its LEFT sums, from `first` on, and hands the others to its partner.
    template <int LEFT = COUNT, int PARTNER = 1>
    DEVICE void write(Sum* totals, int pitch, int first = 0) {
        const bool upper = threadIdx.x & PARTNER;
        if constexpr (PARTNER == 32) {
#pragma unroll
            for (int i = 0; i < LEFT; ++i)
                if (first + i < ROWS * COLUMNS)
                    totals[(first + i) / COLUMNS * pitch + (first + i) % COLUMNS] = sums[i];
        } else if constexpr (LEFT == 1) {
            sums[0] = ::add(sums[0], exchange(sums[0], PARTNER));
            write<1, 2 * PARTNER>(totals, pitch, upper ? COUNT : first);
        } else {
#pragma unroll
            for (int i = 0; i < LEFT / 2; ++i) {
                const Sum low = sums[i], high = sums[i + LEFT / 2];
                sums[i] = ::add(upper ? high : low, exchange(upper ? low : high, PARTNER));
            }
            write<LEFT / 2, 2 * PARTNER>(totals, pitch, upper ? first + LEFT / 2 : first);
        }
    }
};

// On the tensor cores; ROWS and COLUMNS are multiples of 8. Fragments are gathered read by read, so any layout serves.
// A lane takes every fourth read along k: the order of k is free as long as both operands agree, which they do because
// READ_A equals READ_B. `depth` is a multiple of that.
template <class T>
struct TensorSums {
    static constexpr int DEPTH = 32 / sizeof(T), TALL = (ROWS + 15) / 16, WIDE = (COLUMNS + 7) / 8;
    using Read = Choose<(READ_A > 1), u32, T>;
    Accumulator<T> sums[TALL][WIDE][4] = {};

    template <bool WHOLE, class P>
    static DEVICE void gather(u32& first, u32& second, const P& panel, int origin, int row, int k, int depth) {
        Vector<Read, 8 / sizeof(Read)> reads = {};
#pragma unroll
        for (int i = 0; i < 8 / sizeof(Read); ++i)
            if (WHOLE || k + 4 * READ_A * i < depth)
                reads.at[i] = read_shared<Read>(origin + panel.offset(row, k + 4 * READ_A * i));
        uint2 words;
        memcpy(&words, &reads, 8);
        first = words.x, second = words.y;
    }

    template <bool WHOLE, class A, class B>
    DEVICE void step(const A& a, int origin_a, const B& b, int origin_b, int start, int depth) {
        const int row = threadIdx.x % 32 / 4, k = start + threadIdx.x % 4 * READ_A;
        u32 x[TALL][4] = {}, y[WIDE][2];
#pragma unroll
        for (int i = 0; i < ROWS / 8; ++i)
            gather<WHOLE>(x[i / 2][i % 2], x[i / 2][i % 2 + 2], a, origin_a, 8 * i + row, k, depth);
#pragma unroll
        for (int j = 0; j < WIDE; ++j)
            gather<WHOLE>(y[j][0], y[j][1], b, origin_b, 8 * j + row, k, depth);
#pragma unroll
        for (int i = 0; i < TALL * WIDE; ++i)
            mma<T>(sums[i / WIDE][i % WIDE], x[i / WIDE], y[i % WIDE]);
    }

    template <class A, class B>
    DEVICE void add(const A& a, int origin_a, const B& b, int origin_b, int warp, int depth) {
        int start = DEPTH * warp;
#pragma unroll 2
        for (; start + DEPTH <= depth; start += DEPTH * WARPS_K)
            step<true>(a, origin_a, b, origin_b, start, depth);
        if (start < depth)
            step<false>(a, origin_a, b, origin_b, start, depth);
    }

    DEVICE void write(Sum* totals, int pitch) const {
        totals += threadIdx.x % 32 / 4 * pitch + threadIdx.x % 4 * 2;
#pragma unroll
        for (int i = 0; i < ROWS / 8; ++i)
#pragma unroll
            for (int j = 0; j < 2 * WIDE; ++j)
                totals[8 * i * pitch + j / 2 * 8 + j % 2] = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
};
