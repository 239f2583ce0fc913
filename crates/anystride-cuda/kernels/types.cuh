// The element types, and conversions between them. The names are those of DType.
#pragma once

#define DEVICE __device__ __forceinline__

// Begins a kernel with these launch bounds. Its one parameter is the struct `Arguments`, whose fields the body sees by
// name. The planner writes the same names, and a debug build checks the place and the size of each.
// The body works on a copy, or the compiler would read fields again inside its loops. `parameter` is the original.
#define KERNEL(NAME, ...)                                                                                              \
    struct Launch : Arguments {                                                                                        \
        DEVICE void run(const Arguments& parameter) const;                                                             \
    };                                                                                                                 \
    extern "C" __global__ void __launch_bounds__(__VA_ARGS__) NAME(const __grid_constant__ Launch launch) {            \
        Launch(launch).run(launch);                                                                                    \
    }                                                                                                                  \
    DEVICE void Launch::run(const Arguments& parameter) const
#define CHECK_FIELD(FIELD, OFFSET, SIZE)                                                                               \
    static_assert(__INTADDR__(&((Arguments*)0)->FIELD) == OFFSET && sizeof(((Arguments*)0)->FIELD) == SIZE, #FIELD)

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned int;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;
using f64 = double;
struct f16 {
    u16 bits;
};
struct bf16 {
    u16 bits;
};

template <class X, class Y>
constexpr bool same = false;
template <class X>
constexpr bool same<X, X> = true;

template <bool FIRST, class X, class Y>
struct Choice {
    using Type = X;
};
template <class X, class Y>
struct Choice<false, X, Y> {
    using Type = Y;
};
template <bool FIRST, class X, class Y>
using Choose = typename Choice<FIRST, X, Y>::Type;

template <class T>
constexpr bool is_half = same<T, f16> || same<T, bf16>;
template <class T>
constexpr bool is_float = is_half<T> || same<T, f32> || same<T, f64>;

// Every kernel asks this of its operands' types, so one that is not listed does not compile.
template <class T>
constexpr auto accumulator_of() {
    if constexpr (is_half<T>)
        return f32();
    else if constexpr (same<T, u8> || same<T, i8> || same<T, i16>)
        return i32();
    else
        return T();
    static_assert(is_float<T> || same<T, u8> || same<T, i8> || same<T, i16> || same<T, i32> || same<T, i64>,
                  "`widen`, `convert` and the arithmetic below must handle the dtype");
}
template <class T>
using Accumulator = decltype(accumulator_of<T>());

// Adjacent elements that move in one access, or in 16-byte ones. The byte count must be a power of two.
template <class T, int LENGTH>
struct alignas(sizeof(T) * LENGTH < 16 ? sizeof(T) * LENGTH : 16) Vector {
    T at[LENGTH];
};

// Exact.
template <class T>
DEVICE Accumulator<T> widen(T x) {
    if constexpr (same<T, f16>) {
        f32 wide;
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
        return wide;
    } else if constexpr (same<T, bf16>) {
        return __uint_as_float(u32(x.bits) << 16);
    } else {
        return x;
    }
}

// Rounds to odd, so that a second rounding to a half type gives what a single one would.
template <class T>
DEVICE f32 to_odd_f32(T x) {
    if constexpr (same<T, f32> || sizeof(T) < 4) {
        return f32(x);
    } else if constexpr (same<T, f64>) {
        const f32 cut = __double2float_rz(x);
        return __uint_as_float(__float_as_uint(cut) | u32(f64(cut) != x));
    } else {
        const f32 cut = __ll2float_rz(x);
        return __uint_as_float(__float_as_uint(cut) | u32(i64(cut) != x));
    }
}

// To a float: rounds once, to nearest even. From a float to an integer: truncates and saturates, and NaN gives 0.
// Between integers: wraps.
template <class To, class From>
DEVICE To convert(From x) {
    static_assert(sizeof(Accumulator<To>) && sizeof(Accumulator<From>));
    if constexpr (same<To, From>) {
        return x;
    } else if constexpr (is_half<From>) {
        return convert<To>(widen(x));
    } else if constexpr (same<To, f16>) {
        To narrow;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(to_odd_f32(x)));
        return narrow;
    } else if constexpr (same<To, bf16>) {
        To narrow;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(to_odd_f32(x)));
        return narrow;
    } else if constexpr (is_float<To> || !is_float<From>) {
        return To(x);
    } else if constexpr (same<To, i64>) {
        return x != x ? 0 : same<From, f64> ? __double2ll_rz(x) : __float2ll_rz(x);
    } else {
        constexpr i32 most = same<To, u8> ? 255 : i32((1ull << (8 * sizeof(To) - 1)) - 1);
        constexpr i32 least = same<To, u8> ? 0 : -most - 1;
        const i32 whole = x != x ? 0 : same<From, f64> ? __double2int_rz(x) : __float2int_rz(x);
        return To(min(max(whole, least), most));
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

// Arithmetic on accumulators. Signed overflow is undefined in C++, so integers go through unsigned types.
template <class T>
using Wrapping = Choose<same<T, i32>, u32, Choose<same<T, i64>, u64, T>>;

template <class T>
DEVICE T add(T x, T y) {
    return T(Wrapping<T>(x) + Wrapping<T>(y));
}

template <class T>
DEVICE T multiply(T x, T y) {
    return T(Wrapping<T>(x) * Wrapping<T>(y));
}

template <class T>
DEVICE T multiply_add(T x, T y, T sum) {
    if constexpr (is_float<T>)
        return fma(x, y, sum);
    else
        return add(multiply(x, y), sum);
}
