// The last step of every kernel: out = activation(alpha * value + beta * addend), narrowed once.
//
// Constants: for each operand, such as `addend`, its type TYPE_addend, HAS_addend and CONJUGATED_addend; TYPE_sum;
// ACTIVATION.
#pragma once
#include "modes.cuh"

using InputA = TYPE_a;
using InputB = TYPE_b;
using Input = InputA; // Of both, in a kernel that takes only one dtype.
using Addend = TYPE_addend;
using Out = TYPE_out;
using Sum = TYPE_sum;
constexpr bool HAS_A = HAS_a, HAS_B = HAS_b, HAS_ADDEND = HAS_addend;

// An input's element as the formula sees it. It may be real where the sum is complex.
DEVICE Accumulator<InputA> factor_a(InputA x) { return conjugate_if<CONJUGATED_a>(widen(x)); }
DEVICE Accumulator<InputB> factor_b(InputB x) { return conjugate_if<CONJUGATED_b>(widen(x)); }

enum class Activation { None, Relu, Gelu, GeluTanh, Silu };

DEVICE f32 quick_exp2(f32 x) {
    f32 power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

DEVICE f64 gelu(f64 x) { return 0.5 * x * (1 + erf(x * 0.70710678118654752440)); }

// x·Φ(x) = max(x, 0) − |x|·Φ(−|x|), with a minimax polynomial for log₂ Φ(−|x|), in half the instructions of erf. The
// error is within 2⁻²³·|x|, as that form's is. At 16 the power has long been 0, so an infinity meets no zero.
DEVICE f32 gelu(f32 x) {
    constexpr f32 COEFFICIENTS[] = {-7.92814546e-7f, 1.46653992e-5f, -7.11765751e-5f,
                                    -4.0061411e-4f,  7.37925153e-3f, -5.26883118e-2f,
                                    -0.459155679f,   -1.15110981f,   -1};
    const f32 distance = fminf(fabsf(x), 16);
    f32 exponent = COEFFICIENTS[0];
#pragma unroll
    for (int i = 1; i < 9; ++i)
        exponent = fmaf(exponent, distance, COEFFICIENTS[i]);
    return fmaf(-distance, quick_exp2(exponent), x < 0 ? 0 : x);
}

// x / (1 + 2 to this power).
template <class T>
DEVICE T gated(T x, T exponent) {
    if constexpr (same<T, f32>)
        return __fdividef(x, 1 + quick_exp2(exponent));
    else
        return x / (1 + exp2(exponent));
}

constexpr f64 LOG2_E = 1.44269504088896340736;

// ½x·(1 + tanh y) = x / (1 + e⁻²ʸ), which has no branch.
template <class T>
DEVICE T gelu_tanh(T x) {
    constexpr f64 LINEAR = -2 * 0.79788456080286535588 * LOG2_E, CUBIC = 0.044715 * LINEAR;
    return gated(x, x * fma(x * x, T(CUBIC), T(LINEAR)));
}

// The smooth activations have long been 0 at −1000, and at −∞ they would multiply it by 0. NaN stays.
template <class T>
DEVICE T floored(T x) {
    return x < T(-1000) ? T(-1000) : x;
}

template <class T>
DEVICE T activate(T x) {
    if constexpr (ACTIVATION == Activation::Relu)
        return x < T(0) ? T(0) : x;
    else if constexpr (ACTIVATION == Activation::Gelu)
        return gelu(same<T, f32> ? x : floored(x));
    else if constexpr (ACTIVATION == Activation::GeluTanh)
        return gelu_tanh(floored(x));
    else if constexpr (ACTIVATION == Activation::Silu)
        return gated(floored(x), x * T(-LOG2_E));
    else
        return x;
}

// A call's pointers and scalars. No pointer is __restrict__: the output may be the addend, or a map's input.
struct Operands {
    const InputA* a;
    const InputB* b;
    const Addend* addend;
    Out* out;
    Sum alpha, beta;

    DEVICE Operands operator+(const Offsets& by) const {
        return {a + by.a, b + by.b, addend + by.addend, out + by.out, alpha, beta};
    }

    // The formula, not yet narrowed. `term` is the addend's element, and is not looked at unless HAS_ADDEND.
    DEVICE Sum formula(Sum value, const Addend& term) const {
        if constexpr (HAS_ADDEND)
            return activate(scale_add(alpha, value, scale(beta, convert<Sum>(conjugate_if<CONJUGATED_addend>(term)))));
        else
            return activate(scale(alpha, value));
    }

    DEVICE Out finish(Sum value, const Addend& term) const { return convert<Out>(formula(value, term)); }
};
