// A warp's tensor-core product, 16×8 by 32 bytes of k, from compute capability 8.0 on.
//
// Let row = lane / 4 and quad = lane % 4. A register holds the quad'th word of 16 bytes of k:
//   a[0], a[1]: rows `row` and `row + 8`, the first 16 bytes of k; a[2], a[3]: the same rows, the second 16 bytes;
//   b[0], b[1]: column `row`, the first and the second 16 bytes;
//   sums[0], sums[1]: row `row`, columns 2 * quad and 2 * quad + 1; sums[2], sums[3]: the same of row `row + 8`.
// For f64 the two registers of a row or column are the halves of one element, the quad'th of four along k.
#pragma once
#include "types.cuh"

#define MMA_SYNC(KIND, SUM)                                                                                            \
    asm("mma.sync.aligned." KIND " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                    \
        : SUM(sums[0]), SUM(sums[1]), SUM(sums[2]), SUM(sums[3])                                                       \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// f32 stands for TF32, whose inputs are cut, not rounded.
template <class T>
DEVICE void mma(Accumulator<T> (&sums)[4], const u32 (&a)[4], const u32 (&b)[2]) {
    if constexpr (same<T, f16>) {
        MMA_SYNC("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    } else if constexpr (same<T, bf16>) {
        MMA_SYNC("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    } else if constexpr (same<T, f32>) {
        MMA_SYNC("m16n8k8.row.col.f32.tf32.tf32.f32", "+f");
    } else if constexpr (same<T, i8>) {
        MMA_SYNC("m16n8k32.row.col.s32.s8.s8.s32", "+r");
    } else if constexpr (same<T, u8>) {
        MMA_SYNC("m16n8k32.row.col.s32.u8.u8.s32", "+r");
    } else {
        static_assert(same<T, f64>, "mma does not take this type");
        const f64 upper = __hiloint2double(a[2], a[0]), lower = __hiloint2double(a[3], a[1]);
        const f64 column = __hiloint2double(b[1], b[0]);
#if __CUDA_ARCH__ >= 900
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
            : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
            : "d"(upper), "d"(lower), "d"(column));
#else
#pragma unroll
        for (int half = 0; half < 2; ++half)
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
                : "d"(half ? lower : upper), "d"(column));
#endif
    }
}

// Loads four 8×8 matrices of 16-bit elements from shared memory. Lanes 8i to 8i + 7 give the addresses of the 16-byte
// rows of matrix i, and words[i] gets the quad'th word of its row `row`, or of its transpose's.
template <bool TRANSPOSE>
DEVICE void load_matrices(u32 (&words)[4], u32 address) {
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address)
                     : "memory");
}
