// One element of a map, and the writing of a chunk of them.
//
// Beside those of a formula there are two values that lead to and from real products. Both multiply by TURN · i,
// where TURN is ±1. `Twin` converts a, and also writes that multiple of it `twin` elements on. `Join` is a plus that
// multiple of b.
//
// Constants: VALUE, TURN, and those of formula.cuh.
#pragma once
#include "chunk.cuh"
#include "formula.cuh"

enum class Value { Product, Identity, Abs, AbsBackward, Convert, Zero, Twin, Join };

// These are never fused with an addition.
DEVICE f32 rounded_product(f32 x, f32 y) { return __fmul_rn(x, y); }
DEVICE f64 rounded_product(f64 x, f64 y) { return __dmul_rn(x, y); }

// CUDA's `hypot` may be off by two units. One step of Newton's method, on a residual that fused multiply-adds keep
// exact, rounds it rightly in all but rare cases. Where the squares leave the range it stays as it is.
template <class T>
DEVICE T modulus(T x, T y) {
    const T rough = hypot(x, y), large = fmax(fabs(x), fabs(y)), small = fmin(fabs(x), fabs(y));
    const T bound = same<T, f32> ? 0x1p40 : 0x1p450;
    if (!(rough < bound && rough > 1 / bound))
        return rough;
    const T square = rounded_product(rough, rough), most = rounded_product(large, large);
    const T excess = fma(-small, small, square - most) + (fma(rough, rough, -square) - fma(large, large, -most));
    return rough - excess / (2 * rough);
}

template <class T>
DEVICE auto magnitude(T x) {
    if constexpr (is_complex<T>)
        return modulus(x.re, x.im);
    else if constexpr (is_float<T>)
        return fabs(x);
    else
        return x < 0 ? multiply(x, T(-1)) : x;
}

// x / |x|, and 0 for zero and NaN.
template <class T>
DEVICE T sign(T x) {
    if constexpr (is_complex<T>) {
        using Part = decltype(T::re);
        const Part largest = fmax(fabs(x.re), fabs(x.im));
        if (largest == 0 || x.re != x.re || x.im != x.im)
            return {};
        // Relative to the larger part, so that the modulus is neither infinite nor subnormal.
        const auto relative = [&](Part part) { return fabs(part) == largest ? sign(part) : part / largest; };
        const T y = {relative(x.re), relative(x.im)};
        const Part length = sqrt(fma(y.re, y.re, y.im * y.im));
        return {y.re / length, y.im / length};
    } else {
        return x > 0 ? T(1) : x < 0 ? T(-1) : T(0);
    }
}

template <class T>
DEVICE T turn(T x) {
    return TURN > 0 ? T{-x.im, x.re} : T{x.im, -x.re};
}

// Operands that the formula does not use may hold anything.
template <class A, class B>
DEVICE Out evaluate(const Operands& operands, A a, B b, Addend addend) {
    const Accumulator<A> x = factor_a(a);
    const Accumulator<B> y = factor_b(b);
    const auto finish = [&](auto value) { return operands.finish(convert<Sum>(value), addend); };
    if constexpr (VALUE == Value::Zero)
        return Out{};
    else if constexpr (VALUE == Value::Convert || VALUE == Value::Twin)
        return convert<Out>(conjugate_if<CONJUGATED_a>(a));
    else if constexpr (VALUE == Value::Product)
        return finish(multiply(x, y));
    else if constexpr (VALUE == Value::Abs)
        return finish(magnitude(x));
    else if constexpr (VALUE == Value::AbsBackward)
        return finish(multiply(y, sign(x)));
    else if constexpr (VALUE == Value::Join)
        return finish(add(x, turn(y)));
    else
        return finish(x);
}

template <int LENGTH>
DEVICE void write(Out* to, i64 twin, Vector<Out, LENGTH> results, Live<LENGTH> live) {
    store(to, results, live);
    if constexpr (VALUE == Value::Twin) {
#pragma unroll
        for (int i = 0; i < LENGTH; ++i)
            results.at[i] = turn(results.at[i]);
        store(to + twin, results, live);
    }
}
