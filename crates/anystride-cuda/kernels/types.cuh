// The element types. The names are those of DType.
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
struct f8e4m3 {
    u8 bits;
};
struct f8e5m2 {
    u8 bits;
};
// It may hold any byte, which a `bool` may not.
struct Bool {
    u8 bits;
};

// An operand that is aligned only as its parts are has the type with that ALIGNMENT, and moves part by part.
template <class T, int ALIGNMENT = 2 * sizeof(T)>
struct alignas(ALIGNMENT) Complex {
    T re, im;
};
using c64 = Complex<f32>;
using c128 = Complex<f64>;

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
constexpr bool is_fp8 = same<T, f8e4m3> || same<T, f8e5m2>;
template <class T>
constexpr bool is_float = is_fp8<T> || is_half<T> || same<T, f32> || same<T, f64>;
template <class T>
constexpr bool is_unsigned = same<T, u8> || same<T, u16> || same<T, u32> || same<T, u64>;
template <class T>
constexpr bool is_integer = is_unsigned<T> || same<T, i8> || same<T, i16> || same<T, i32> || same<T, i64>;
template <class T>
constexpr bool is_complex = false;
template <class T, int ALIGNMENT>
constexpr bool is_complex<Complex<T, ALIGNMENT>> = true;

// Every kernel asks this of its operands' types, so one that is not listed does not compile.
template <class T>
constexpr auto accumulator_of() {
    if constexpr (is_complex<T>)
        return Complex<decltype(T::re)>();
    else if constexpr (sizeof(T) >= 4)
        return T();
    else
        return Choose<is_float<T>, f32, i32>();
    static_assert(is_float<T> || is_integer<T> || is_complex<T> || same<T, Bool>,
                  "`convert.cuh` and `arithmetic.cuh` must handle the dtype");
}
template <class T>
using Accumulator = decltype(accumulator_of<T>());

// Adjacent elements that move in one access, or in 16-byte ones. The byte count must be a power of two.
template <class T, int LENGTH>
struct alignas(sizeof(T) * LENGTH < 16 ? sizeof(T) * LENGTH : 16) Vector {
    T at[LENGTH];
};
