// Conversions between the element types.
#pragma once
#include "types.cuh"

// Exact.
template <class T>
DEVICE Accumulator<T> widen(T x) {
    if constexpr (same<T, f16>) {
        f32 wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
        return wide;
    } else if constexpr (same<T, bf16>) {
        return __uint_as_float(u32(x.bits) << 16);
    } else if constexpr (same<T, f8e5m2>) {
        return widen(f16{u16(x.bits << 8)});
    } else if constexpr (same<T, f8e4m3>) {
        // As an f16 its exponent is 8 too low.
        const int magnitude = x.bits & 0x7f;
        return 256 * widen(f16{u16((x.bits & 0x80) << 8 | (magnitude == 0x7f ? 0x7fff : magnitude << 7))});
    } else if constexpr (same<T, Bool>) {
        return x.bits != 0;
    } else if constexpr (is_complex<T>) {
        return {x.re, x.im};
    } else {
        return x;
    }
}

// Rounds to odd, so that a second rounding to a narrower float gives what a single one would.
template <class T>
DEVICE f32 to_odd_f32(T x) {
    if constexpr (same<T, f32> || sizeof(T) < 4) {
        return f32(x);
    } else if constexpr (same<T, f64>) {
        const f32 cut = __double2float_rz(x);
        return __uint_as_float(__float_as_uint(cut) | u32(f64(cut) != x));
    } else {
        const f32 cut = is_unsigned<T> ? __ull2float_rz(x) : __ll2float_rz(x);
        return __uint_as_float(__float_as_uint(cut) | u32(T(cut) != x));
    }
}

// By ordinary instructions, which every GPU has and which keep up with memory. 65,536 has the bits of e5m2's infinity.
template <class To>
DEVICE To to_fp8(f32 x) {
    constexpr int FRACTION = same<To, f8e4m3> ? 3 : 2, BIAS = same<To, f8e4m3> ? 7 : 15, CUT = 23 - FRACTION;
    const f32 magnitude = fminf(fabsf(x), same<To, f8e4m3> ? 448 : 65536);
    const u32 bits = __float_as_uint(magnitude);
    const u32 normal = ((bits + (1 << (CUT - 1)) - 1 + (bits >> CUT & 1)) >> CUT) - ((127 - BIAS) << FRACTION);
    // The sum's last place is the subnormals' step.
    const u32 subnormal = __float_as_uint(__fadd_rn(magnitude, 1 << (24 - BIAS - FRACTION))) & 0x7f;
    const u32 code = x != x ? 0x7f : bits >= (128 - BIAS) << 23 ? normal : subnormal;
    return {u8(__float_as_uint(x) >> 24 & 0x80 | code)};
}

// Truncates and saturates, and NaN gives 0.
template <class To, class From>
DEVICE To truncate(From x) {
    if constexpr (same<To, u64>) {
        return x != x ? 0 : same<From, f64> ? __double2ull_rz(x) : __float2ull_rz(x);
    } else if constexpr (same<To, i64>) {
        return x != x ? 0 : same<From, f64> ? __double2ll_rz(x) : __float2ll_rz(x);
    } else if constexpr (same<To, u32>) {
        return x != x ? 0 : same<From, f64> ? __double2uint_rz(x) : __float2uint_rz(x);
    } else {
        constexpr i32 most = i32((1ull << (8 * sizeof(To) - !is_unsigned<To>)) - 1);
        constexpr i32 least = is_unsigned<To> ? 0 : -most - 1;
        const i32 whole = x != x ? 0 : same<From, f64> ? __double2int_rz(x) : __float2int_rz(x);
        return To(min(max(whole, least), most));
    }
}

// To a float: rounds once, to nearest even. Between integers: wraps. From complex to real: takes the real part.
template <class To, class From>
DEVICE To convert(From x) {
    static_assert(sizeof(Accumulator<To>) && sizeof(Accumulator<From>));
    if constexpr (same<To, From> && !same<To, Bool>) {
        return x;
    } else if constexpr (is_complex<To>) {
        using Part = decltype(To::re);
        if constexpr (is_complex<From>)
            return {Part(x.re), Part(x.im)};
        else
            return {convert<Part>(x), 0};
    } else if constexpr (is_complex<From> && same<To, Bool>) {
        return {x.re != 0 || x.im != 0};
    } else if constexpr (is_complex<From>) {
        return convert<To>(x.re);
    } else if constexpr (is_half<From> || is_fp8<From> || same<From, Bool>) {
        return convert<To>(widen(x));
    } else if constexpr (same<To, Bool>) {
        return {x != 0};
    } else if constexpr (is_fp8<To>) {
        return to_fp8<To>(to_odd_f32(x));
    } else if constexpr (same<To, f16>) {
        To narrow;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(to_odd_f32(x)));
        return narrow;
    } else if constexpr (same<To, bf16>) {
        To narrow;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(to_odd_f32(x)));
        return narrow;
    } else if constexpr (is_float<From> && !is_float<To>) {
        return truncate<To>(x);
    } else {
        return To(x);
    }
}

// Two f32 values as a pair of halves, in one instruction. `first` takes the lower address.
template <class Half>
DEVICE u32 pack_halves(f32 first, f32 second) {
    u32 pair;
    if constexpr (same<Half, f16>)
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    else
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}
