// Chunks: LENGTH consecutive steps of one mode, which a thread moves in as few accesses as the operand allows.
#pragma once
#include "modes.cuh"

// How an operand's chunks are read.
enum class Access {
    Absent,  // Not at all.
    Same,    // Its stride is 0: one element.
    Aligned, // Its stride is 1, and every chunk is an aligned vector.
    Shifted, // Its stride is 1: the two aligned vectors that a chunk straddles.
    Strided, // Element by element.
};

// A mode that is cut into chunks.
struct Chunks {
    Divisor chunks;
    Index extent;
    Offsets strides;
};

// The steps of a chunk that exist: those from `first` to before `end`. A mode's first and last chunks may reach beyond
// it.
//
// The bounds are not clamped to the chunk. For sm_90, CUDA 13.0 turns a clamp and a later test of its result into one
// instruction that gives the wrong answer.
template <int LENGTH>
struct Live {
    Index first, end;

    // Of the chunk that starts at step `start` of a mode of this extent.
    static DEVICE Live of(Index start, Index extent) { return {-start, extent - start}; }
    DEVICE bool any() const { return first < LENGTH && end > 0; }
    DEVICE bool all() const { return first <= 0 && end >= LENGTH; }
    DEVICE bool has(int step) const { return first <= step && step < end; }
};

// How many elements lie between the last aligned vector's start and this one.
template <int LENGTH, class T>
DEVICE int misalignment(const T* at) {
    return u32(u64(at)) / sizeof(T) % LENGTH;
}

// The read of one chunk, in two halves so that several can be in flight. Steps that are not live give any value, and
// only vectors that hold a live element are touched.
template <class T, int LENGTH, Access ACCESS, bool HALVED = (sizeof(T) * LENGTH > 16 && ACCESS != Access::Same)>
struct Fetch {
    static constexpr int BYTES = sizeof(T) * LENGTH, WORDS = (BYTES + 3) / 4;
    static constexpr bool WIDE = BYTES >= 4 && (ACCESS == Access::Aligned || ACCESS == Access::Shifted);
    using Words = Vector<u32, WORDS>;

    Words low = {}, high = {};
    u32 shift;
    T elements[LENGTH] = {};

    DEVICE void start(const T* at, Index stride, Live<LENGTH> live) {
        if constexpr (WIDE && ACCESS == Access::Aligned) {
            if (live.any())
                low = *reinterpret_cast<const Words*>(at);
        } else if constexpr (WIDE) {
            const int before = misalignment<LENGTH>(at);
            const Words* vectors = reinterpret_cast<const Words*>(at - before);
            shift = before * sizeof(T);
            if (live.any() && before + live.first < LENGTH)
                low = vectors[0];
            if (live.any() && before > 0 && before + live.end > LENGTH)
                high = vectors[1];
        } else if constexpr (ACCESS == Access::Same) {
            if (live.any())
                elements[0] = *at;
        } else if constexpr (ACCESS != Access::Absent) {
#pragma unroll
            for (int i = 0; i < LENGTH; ++i)
                if (live.has(i))
                    elements[i] = at[i * stride];
        }
    }

    DEVICE Vector<T, LENGTH> get() const {
        Vector<T, LENGTH> chunk;
        if constexpr (WIDE) {
            Words words = ACCESS == Access::Aligned ? low : shifted();
            // Or the compiler would take the words apart, and so wait for them, where they were loaded.
#pragma unroll
            for (int i = 0; i < WORDS; ++i)
                asm("" : "+r"(words.at[i]));
            memcpy(&chunk, &words, BYTES);
        } else {
#pragma unroll
            for (int i = 0; i < LENGTH; ++i)
                chunk.at[i] = elements[ACCESS == Access::Same ? 0 : i];
        }
        return chunk;
    }

    // Registers cannot be indexed at run time, so whole words move by one round of selections for each bit of `shift`.
    DEVICE Words shifted() const {
        u32 both[2 * WORDS];
#pragma unroll
        for (int i = 0; i < WORDS; ++i)
            both[i] = low.at[i], both[WORDS + i] = high.at[i];
#pragma unroll
        for (int by = WORDS / 2; by >= int(sizeof(T) + 3) / 4; by /= 2)
#pragma unroll
            for (int i = 0; i < WORDS + by; ++i)
                both[i] = shift & 4 * by ? both[i + by] : both[i];
        Words words;
#pragma unroll
        for (int i = 0; i < WORDS; ++i)
            words.at[i] = sizeof(T) < 4 ? __funnelshift_r(both[i], both[i + 1], 8 * shift) : both[i];
        return words;
    }
};

// A chunk that is longer than a vector, as that of the wider of two inputs is.
template <class T, int LENGTH, Access ACCESS>
struct Fetch<T, LENGTH, ACCESS, true> {
    static constexpr int HALF = LENGTH / 2;
    Fetch<T, HALF, ACCESS> halves[2];

    DEVICE void start(const T* at, Index stride, Live<LENGTH> live) {
        halves[0].start(at, stride, {live.first, live.end});
        halves[1].start(at + HALF * (ACCESS == Access::Strided ? stride : 1), stride,
                        {live.first - HALF, live.end - HALF});
    }

    DEVICE Vector<T, LENGTH> get() const {
        const Vector<T, HALF> low = halves[0].get(), high = halves[1].get();
        Vector<T, LENGTH> chunk;
#pragma unroll
        for (int i = 0; i < HALF; ++i)
            chunk.at[i] = low.at[i], chunk.at[HALF + i] = high.at[i];
        return chunk;
    }
};

// Writes the live steps of a chunk to an aligned vector.
template <class T, int LENGTH>
DEVICE void store(T* at, const Vector<T, LENGTH>& chunk, Live<LENGTH> live) {
    constexpr int BYTES = sizeof(T) * LENGTH;
    if (BYTES >= 4 && alignof(T) == sizeof(T) && live.all()) {
        // The intrinsic keeps the compiler from merging this store with the narrow ones below.
        using Unit = Choose<BYTES == 4, u32, Choose<BYTES == 8, uint2, uint4>>;
        Unit units[(BYTES + 15) / 16];
        memcpy(units, &chunk, BYTES);
#pragma unroll
        for (int i = 0; i < (BYTES + 15) / 16; ++i)
            __stwb(reinterpret_cast<Unit*>(at) + i, units[i]);
    } else if (live.any()) {
#pragma unroll
        for (int i = 0; i < LENGTH; ++i)
            if (live.has(i))
                at[i] = chunk.at[i];
    }
}
