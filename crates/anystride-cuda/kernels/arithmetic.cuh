// Arithmetic on accumulators. A real factor multiplies a complex one part by part, so an infinity meets no zero.
#pragma once
#include "types.cuh"

// Signed overflow is undefined in C++, so integers go through unsigned types.
template <class T>
using Wrapping = Choose<same<T, i32>, u32, Choose<same<T, i64>, u64, T>>;

template <class T>
DEVICE T add(T x, T y) {
    if constexpr (is_complex<T>)
        return {x.re + y.re, x.im + y.im};
    else
        return T(Wrapping<T>(x) + Wrapping<T>(y));
}

template <class X, class Y>
DEVICE Choose<is_complex<X>, X, Y> multiply(X x, Y y) {
    if constexpr (is_complex<X> && is_complex<Y>)
        return {fma(x.re, y.re, -x.im * y.im), fma(x.re, y.im, x.im * y.re)};
    else if constexpr (is_complex<X>)
        return {x.re * y, x.im * y};
    else if constexpr (is_complex<Y>)
        return multiply(y, x);
    else
        return X(Wrapping<X>(x) * Wrapping<X>(y));
}

template <class X, class Y, class T>
DEVICE T multiply_add(X x, Y y, T sum) {
    if constexpr (is_complex<X> && is_complex<Y>)
        return {fma(-x.im, y.im, fma(x.re, y.re, sum.re)), fma(x.im, y.re, fma(x.re, y.im, sum.im))};
    else if constexpr (is_complex<X>)
        return {fma(x.re, y, sum.re), fma(x.im, y, sum.im)};
    else if constexpr (is_complex<Y>)
        return multiply_add(y, x, sum);
    else if constexpr (is_complex<T>)
        return {fma(x, y, sum.re), sum.im};
    else if constexpr (is_float<T>)
        return fma(x, y, sum);
    else
        return add(multiply(x, y), sum);
}

// alpha or beta times a value. One without an imaginary part counts as real.
template <class T>
DEVICE T scale(T scalar, T value) {
    if constexpr (is_complex<T>)
        return scalar.im == 0 ? multiply(scalar.re, value) : multiply(scalar, value);
    else
        return multiply(scalar, value);
}

template <class T>
DEVICE T scale_add(T scalar, T value, T sum) {
    if constexpr (is_complex<T>)
        return scalar.im == 0 ? multiply_add(scalar.re, value, sum) : multiply_add(scalar, value, sum);
    else
        return multiply_add(scalar, value, sum);
}

// Whether an array of f32, of any shape, has no infinity and no NaN.
template <class Floats>
DEVICE bool all_finite(const Floats& floats) {
    f32 nan_if_any[2] = {};
#pragma unroll
    for (int e = 0; e < sizeof(floats) / sizeof(f32); ++e)
        nan_if_any[e % 2] = fmaf(reinterpret_cast<const f32*>(floats)[e], 0, nan_if_any[e % 2]);
    return nan_if_any[0] == nan_if_any[1];
}

template <bool CONJUGATED, class T>
DEVICE T conjugate_if(T x) {
    if constexpr (CONJUGATED)
        return {x.re, -x.im};
    else
        return x;
}

// The value of the lane whose number differs from this one's in these bits. The whole warp must call it.
template <class T>
DEVICE T exchange(T x, int bits) {
    if constexpr (is_complex<T>)
        return {exchange(x.re, bits), exchange(x.im, bits)};
    else
        return __shfl_xor_sync(~0u, x, bits);
}
