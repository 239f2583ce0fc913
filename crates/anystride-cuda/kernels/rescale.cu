// The elementwise passes between values and their scaled 8-bit forms, through any modes.
//
// The modes' strides in b are the scale's, and those in the addend a dense array's of the same shape, which holds the
// bits of each block's largest magnitude. Along the modes whose bit is set in BLOCKED they count blocks of 128.
//
// Constants: those of the headers, MODE_COUNT, BLOCKED, PASS, HAS_SCALE, and TOP, what a block's largest magnitude
// becomes.
#include "async.cuh"
#include "formula.cuh"

enum class Pass { Dequantize, Survey, Quantize };

constexpr int THREADS = 256, EACH = 8;

struct Element {
    Offsets at;
    bool leads; // whether it is the first of those that share its scale
};

DEVICE Element locate(const Modes<MODE_COUNT>& modes, Index index) {
    Element element = {{}, true};
#pragma unroll
    for (int i = 0; i < MODE_COUNT; ++i) {
        const Mode& mode = modes.modes[i];
        const Index rest = i + 1 < MODE_COUNT ? mode.extent.quotient(index) : 0, own = index - rest * mode.extent.by;
        const Index block = u64(BLOCKED) >> i & 1 ? own / 128 : own;
        const Offsets& by = mode.strides;
        element.at = element.at + Offsets{by.a * own, by.b * block, by.addend * block, by.out * own};
        element.leads &= u64(BLOCKED) >> i & 1 ? own % 128 == 0 : own == 0 || by.addend != 0;
        index = rest;
    }
    return element;
}

DEVICE f32 scale_of(f32 largest) {
    const f32 quotient = __fdiv_rn(largest, TOP);
    return largest == 0 ? 1 : quotient < 0x1p-126f ? 0x1p-126f : quotient;
}

struct Arguments {
    const Input* input;
    f32* scales;
    u32* largest;
    Out* out;
    Modes<MODE_COUNT> modes;
};

KERNEL(rescale, THREADS) {
    await_predecessor();
    const Index first = Index(blockIdx.x) * THREADS * EACH + threadIdx.x;
    Element elements[EACH];
    f32 values[EACH], factors[EACH];
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const Offsets at = (elements[i] = locate(modes, min(first + i * THREADS, modes.count - 1))).at;
        values[i] = f32(widen(input[at.a]));
        factors[i] = PASS != Pass::Dequantize ? __uint_as_float(largest[at.addend]) : HAS_SCALE ? scales[at.b] : 1;
    }
#pragma unroll
    for (int i = 0; i < EACH; ++i) {
        const Offsets at = elements[i].at;
        if constexpr (PASS == Pass::Survey) {
            // The bits of magnitudes are in their order, with NaN last. One lane speaks for all that share a block.
            const u32 sharing = __match_any_sync(~0u, at.addend);
            const u32 most = __reduce_max_sync(sharing, __float_as_uint(values[i]) & 0x7fffffff);
            if (most > __float_as_uint(factors[i]) && threadIdx.x % 32 == __ffs(sharing) - 1)
                atomicMax(largest + at.addend, most);
        } else if (first + i * THREADS < modes.count) {
            if constexpr (PASS == Pass::Dequantize) {
                out[at.out] = convert<Out>(values[i] * factors[i]);
            } else {
                const f32 scale = scale_of(factors[i]), quotient = __fdiv_rn(values[i], scale);
                out[at.out] = convert<Out>(same<Out, i8> ? rintf(quotient) : quotient);
                if (elements[i].leads)
                    scales[at.b] = scale;
            }
        }
    }
}
