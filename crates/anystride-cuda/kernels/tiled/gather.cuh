// Copies tiles of one input into shared memory, through any modes.
#pragma once
#include "async.cuh"
#include "modes.cuh"

// A tile is ROWS steps of the input's own role (m for a, n for b) by TERMS steps of k. It is stored with k adjacent
// if ALONG_K, else with rows adjacent, and adjacent threads read that way too, VECTOR elements each. The planner
// promises that every such vector is aligned and contiguous, up to the end of its role.
//
// Past the end of k the tile holds zeros. Past the last row it holds zeros too, and reads nothing: many reads of one
// line would queue in the L2 cache.
//
// Constants: K_LINEAR, whether every tile stays within one run of k's first mode.
template <class T, Index Offsets::* OPERAND, int ROWS, int TERMS, bool K_ADJACENT, int VECTOR, int THREADS, int PADDING>
struct Gather {
    static constexpr bool ALONG_K = K_ADJACENT;
    static constexpr int INNER = ALONG_K ? TERMS : ROWS, OUTER = ALONG_K ? ROWS : TERMS;
    static constexpr int PITCH = INNER + PADDING / sizeof(T), ELEMENTS = OUTER * PITCH;
    static constexpr int ACROSS = INNER / VECTOR, DOWN = THREADS / ACROSS, LOADS = (OUTER + DOWN - 1) / DOWN;
    static_assert(THREADS % ACROSS == 0 && (OUTER % DOWN == 0 || LOADS == 1), "threads must cover the tile evenly");

    const T* input;
    Index row_offsets[ALONG_K ? LOADS : 1];
    int rows_in_vector; // unless ALONG_K
    int rows_left;      // in the tile

    static DEVICE int position(int row, int depth) { return ALONG_K ? row * PITCH + depth : depth * PITCH + row; }
    static DEVICE int inner() { return threadIdx.x % ACROSS * VECTOR; }
    static DEVICE int outer(int load) { return threadIdx.x % THREADS / ACROSS + load * DOWN; }
    static DEVICE int in_vector(Index left) { return max(Index(0), min(left, Index(VECTOR))); }

    template <int RANK>
    DEVICE Gather(const T* input, const Modes<RANK>& rows, Index first_row)
        : input(input), rows_left(min(rows.count - first_row, Index(ROWS))) {
        if constexpr (ALONG_K) {
#pragma unroll
            for (int i = 0; i < LOADS; ++i)
                row_offsets[i] = rows.offsets(min(first_row + outer(i), rows.count - 1)).*OPERAND;
        } else {
            rows_in_vector = in_vector(rows.count - first_row - inner());
            row_offsets[0] = first_row + inner() < rows.count ? rows.offsets(first_row + inner()).*OPERAND : 0;
        }
    }

    // The tile is complete after `commit_copies`, `await_copies` and a barrier.
    template <int RANK>
    DEVICE void load(T* tile, const Modes<RANK>& k, Index first) const {
        if (DOWN > OUTER && outer(0) >= OUTER)
            return;
        constexpr int BYTES = VECTOR * sizeof(T);
        T held[LOADS];
        const Index terms = k.count - first;
        // A load that reads nothing still gets an aligned address inside the input.
        first = terms > 0 ? first : 0;
        const Index start = k.offsets(first).*OPERAND, stride = k.modes[0].strides.*OPERAND;
#pragma unroll
        for (int i = 0; i < LOADS; ++i) {
            const int depth = ALONG_K ? inner() : outer(i), read = depth < terms ? depth : 0;
            const bool inside = depth < terms;
            const int valid = ALONG_K  ? outer(i) < rows_left ? in_vector(terms - depth) : 0
                              : inside ? rows_in_vector
                                       : 0;
            const Index along = K_LINEAR ? start + read * stride : k.offsets(first + read).*OPERAND;
            const T* from = input + (row_offsets[ALONG_K ? i : 0] + along);
            if constexpr (BYTES >= 4)
                copy_async<BYTES>(shared_address(tile + outer(i) * PITCH + inner()), from, valid * sizeof(T));
            else
                held[i] = valid ? *from : T{};
        }
        // Elements too narrow for an asynchronous copy: every load is issued before the first store waits for one.
        if constexpr (BYTES < 4) {
#pragma unroll
            for (int i = 0; i < LOADS; ++i)
                tile[outer(i) * PITCH + inner()] = held[i];
        }
    }

    // The same as `load`, in a third of the instructions where the tile has all of its terms and no part of a vector.
    template <int RANK>
    DEVICE void load_quickly(T* tile, const Modes<RANK>& k, Index first) const {
        if (!K_LINEAR || k.count - first < TERMS || (!ALONG_K && rows_left % VECTOR != 0))
            return load(tile, k, first);
        if (DOWN > OUTER && outer(0) >= OUTER)
            return;
        const Index stride = ALONG_K && VECTOR > 1 ? 1 : k.modes[0].strides.*OPERAND;
        const T* start =
            input + (k.offsets(first).*OPERAND + (ALONG_K ? inner() * stride : outer(0) * stride + row_offsets[0]));
        // Or the compiler would add up the offsets again for each load.
        asm("" : "+l"(start));
        const u32 place = shared_address(tile) + (outer(0) * PITCH + inner()) * sizeof(T);
#pragma unroll
        for (int i = 0; i < LOADS; ++i)
            copy_async_if<VECTOR * sizeof(T)>((ALONG_K ? outer(i) : inner()) < rows_left,
                                              place + i * DOWN * PITCH * sizeof(T),
                                              start + (ALONG_K ? row_offsets[i] : i * DOWN * stride));
    }
};
