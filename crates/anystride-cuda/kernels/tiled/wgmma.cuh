// A warpgroup's asynchronous product of 64 × TILE_N by 32 bytes of k, from shared memory, on Hopper.
//
// Constants: TILE_N (8, 16, or a multiple of 32), A_ALONG_K and B_ALONG_K; FROM_REGISTERS, if a lies there.
#pragma once
#include "types.cuh"

// PTX names every register, so each width has its list: the text, and the operands behind it.
// clang-format off
#define WGMMA_TEXT_8 "%3, %4, %5, %6"
#define WGMMA_TEXT_16 WGMMA_TEXT_8 ", %7, %8, %9, %10"
#define WGMMA_TEXT_32 WGMMA_TEXT_16 ", %11, %12, %13, %14, %15, %16, %17, %18"
#define WGMMA_TEXT_64 WGMMA_TEXT_32 ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define WGMMA_TEXT_96 WGMMA_TEXT_64 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define WGMMA_TEXT_128 WGMMA_TEXT_96 ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define WGMMA_TEXT_160 WGMMA_TEXT_128 ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define WGMMA_TEXT_192 WGMMA_TEXT_160 ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define WGMMA_TEXT_224 WGMMA_TEXT_192 ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define WGMMA_TEXT_256 WGMMA_TEXT_224 ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"
// clang-format on
#define WGMMA_BLOCK(J)                                                                                                 \
    WGMMA_SUM(sums[0][2 * (J)]), WGMMA_SUM(sums[0][2 * (J) + 1]), WGMMA_SUM(sums[1][2 * (J)]),                         \
        WGMMA_SUM(sums[1][2 * (J) + 1])
#define WGMMA_BLOCKS(J) WGMMA_BLOCK(J), WGMMA_BLOCK(J + 1), WGMMA_BLOCK(J + 2), WGMMA_BLOCK(J + 3)
#define WGMMA_SUMS_8 WGMMA_BLOCK(0)
#define WGMMA_SUMS_16 WGMMA_SUMS_8, WGMMA_BLOCK(1)
#define WGMMA_SUMS_32 WGMMA_SUMS_16, WGMMA_BLOCK(2), WGMMA_BLOCK(3)
#define WGMMA_SUMS_64 WGMMA_SUMS_32, WGMMA_BLOCKS(4)
#define WGMMA_SUMS_96 WGMMA_SUMS_64, WGMMA_BLOCKS(8)
#define WGMMA_SUMS_128 WGMMA_SUMS_96, WGMMA_BLOCKS(12)
#define WGMMA_SUMS_160 WGMMA_SUMS_128, WGMMA_BLOCKS(16)
#define WGMMA_SUMS_192 WGMMA_SUMS_160, WGMMA_BLOCKS(20)
#define WGMMA_SUMS_224 WGMMA_SUMS_192, WGMMA_BLOCKS(24)
#define WGMMA_SUMS_256 WGMMA_SUMS_224, WGMMA_BLOCKS(28)

// The descriptors are declared as outputs so that they come first, and the sums have the same numbers at every width.
#define WGMMA_OF_WIDTH(N, KIND, A, OPTIONS, ...)                                                                       \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #N KIND " {" WGMMA_TEXT_##N \
                 "}, " A ", %1, p" OPTIONS "; }"                                                                       \
                 : "+l"(a), "+l"(b), "+r"(accumulate), WGMMA_SUMS_##N                                                  \
                 : __VA_ARGS__)
#define WGMMA(N, KIND, OPTIONS) WGMMA_OF_WIDTH(N, KIND, "%0", OPTIONS)

// Registers that take a's place come after the sums.
#define WGMMA_ROWS_16 "{%11, %12, %13, %14}"
#define WGMMA_ROWS_32 "{%19, %20, %21, %22}"
#define WGMMA_ROWS_64 "{%35, %36, %37, %38}"
#define WGMMA_ROWS_96 "{%51, %52, %53, %54}"
#define WGMMA_ROWS_128 "{%67, %68, %69, %70}"
#define WGMMA_ROWS_OF_WIDTH(N, KIND, ...) WGMMA_OF_WIDTH(N, KIND, WGMMA_ROWS_##N, ", 1, 1, 0", __VA_ARGS__)
#define WGMMA_ROWS(N, KIND) WGMMA_ROWS_OF_WIDTH(N, KIND, "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]))

#if A_ALONG_K && B_ALONG_K
#define WGMMA_HALF_OPTIONS ", 1, 1, 0, 0"
#elif A_ALONG_K
#define WGMMA_HALF_OPTIONS ", 1, 1, 0, 1"
#elif B_ALONG_K
#define WGMMA_HALF_OPTIONS ", 1, 1, 1, 0"
#else
#define WGMMA_HALF_OPTIONS ", 1, 1, 1, 1"
#endif

// Describes the `slice`th 32 bytes of k of a tile in the 128-byte swizzle. A tile along k is rows of 128 bytes.
// Otherwise it is a box of 64 rows by 64 of k, with the next box 8 KiB on.
template <bool ALONG_K>
DEVICE u64 describe(u32 tile, int slice) {
    const u32 start = ((tile & 0x3ffff) >> 4) + slice * ((ALONG_K ? 32 : 2048) >> 4);
    constexpr u32 next_box = ALONG_K ? 1 : 8192 >> 4, next_eight_lines = 1024 >> 4, swizzle = 1;
    return u64(next_eight_lines | swizzle << 30) << 32 | (start | next_box << 16);
}

// Starts `sums = a * b`, or `sums += a * b`, for one slice of two tiles. Each warp holds 16 rows, as a `Patch`.
template <class T, class U = T>
DEVICE void wgmma(Accumulator<T> (&sums)[2][TILE_N / 4], u32 tile_a, u32 tile_b, int slice, int accumulate) {
    static_assert(is_half<T> || is_fp8<T> || same<T, i8> || same<T, u8>, "wgmma does not take this type");
    u64 a = describe<A_ALONG_K>(tile_a, slice), b = describe<B_ALONG_K>(tile_b, slice);
#define WGMMA_SUM "+f"
    if constexpr (same<T, f16>)
        WGMMA(TILE_N, "k16.f32.f16.f16", WGMMA_HALF_OPTIONS);
    if constexpr (same<T, bf16>)
        WGMMA(TILE_N, "k16.f32.bf16.bf16", WGMMA_HALF_OPTIONS);
    if constexpr (same<T, f8e4m3> && same<U, f8e4m3>)
        WGMMA(TILE_N, "k32.f32.e4m3.e4m3", ", 1, 1");
    if constexpr (same<T, f8e4m3> && same<U, f8e5m2>)
        WGMMA(TILE_N, "k32.f32.e4m3.e5m2", ", 1, 1");
    if constexpr (same<T, f8e5m2> && same<U, f8e4m3>)
        WGMMA(TILE_N, "k32.f32.e5m2.e4m3", ", 1, 1");
    if constexpr (same<T, f8e5m2> && same<U, f8e5m2>)
        WGMMA(TILE_N, "k32.f32.e5m2.e5m2", ", 1, 1");
#undef WGMMA_SUM
#define WGMMA_SUM "+r"
    if constexpr (same<T, i8>)
        WGMMA(TILE_N, "k32.s32.s8.s8", "");
    if constexpr (same<T, u8>)
        WGMMA(TILE_N, "k32.s32.u8.u8", "");
}

#if FROM_REGISTERS
// The same for rows of halves that are in registers, in the order of mma's `a`, and a tile of b along k.
template <class T>
DEVICE void wgmma_from_registers(f32 (&sums)[2][TILE_N / 4], const u32 (&rows)[4], u32 tile_b, int slice,
                                 int accumulate) {
    u64 a = 0, b = describe<true>(tile_b, slice);
#undef WGMMA_SUM
#define WGMMA_SUM "+f"
    if constexpr (same<T, f16>)
        WGMMA_ROWS(TILE_N, "k16.f32.f16.f16");
    else
        WGMMA_ROWS(TILE_N, "k16.f32.bf16.bf16");
}
#endif

// Comes before products whose registers were last touched by other instructions.
DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

// Closes a group of products.
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until at most PENDING groups are unfinished.
template <int PENDING>
DEVICE void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving uses of these sums across the waits and fences.
template <class T, int COLUMNS>
DEVICE void pin(T (&sums)[2][COLUMNS]) {
#pragma unroll
    for (int i = 0; i < 2 * COLUMNS; ++i) {
        if constexpr (same<T, f32>)
            asm volatile("" : "+f"(sums[i % 2][i / 2])::"memory");
        else
            asm volatile("" : "+r"(sums[i % 2][i / 2])::"memory");
    }
}
