// Narrowing and storing runs of sums.
#pragma once
#include "formula.cuh"

template <int LENGTH, class T>
DEVICE Vector<Out, LENGTH> narrow_run(const T* sums) {
    Vector<Out, LENGTH> run;
#pragma unroll
    for (int i = 0; i < LENGTH; ++i) {
        if constexpr (is_half<Out> && LENGTH > 1) {
            if (i % 2 == 0)
                reinterpret_cast<u32*>(&run)[i / 2] = pack_halves<Out>(sums[i], sums[i + 1]);
        } else {
            run.at[i] = convert<Out>(sums[i]);
        }
    }
    return run;
}

#define STORE_IF(KIND, VALUES, ...)                                                                                    \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %1, 0; @p st.global." KIND " [%0], " VALUES "; }" ::"l"(place),       \
                 "r"(int(wanted)), __VA_ARGS__)

// A predicated store. Around a plain one the compiler puts a branch, and then a tile's stores cannot overlap.
template <int LENGTH>
DEVICE void store_if(bool wanted, Out* place, const Vector<Out, LENGTH>& run) {
    const u32* const words = reinterpret_cast<const u32*>(&run);
    if constexpr (sizeof(run) == 1)
        STORE_IF("b8", "%2", "h"(u16(*reinterpret_cast<const u8*>(&run))));
    else if constexpr (sizeof(run) == 2)
        STORE_IF("b16", "%2", "h"(*reinterpret_cast<const u16*>(&run)));
    else if constexpr (sizeof(run) == 4)
        STORE_IF("b32", "%2", "r"(words[0]));
    else if constexpr (sizeof(run) == 8)
        STORE_IF("v2.b32", "{%2, %3}", "r"(words[0]), "r"(words[1]));
    else
        STORE_IF("v4.b32", "{%2, %3, %4, %5}", "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
}
