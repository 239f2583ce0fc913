// Mocks of libcublas and, with -DLT, of libcublasLt, for CUDA version MAJOR. They compute nothing.
//
// A product keeps its arguments in `mock_arguments`, and gives MAJOR as its status, which anystride never does.
#include <stdint.h>
#include <string.h>

typedef int64_t Word;
#define FOUR(x) Word x##0, Word x##1, Word x##2, Word x##3
#define PASS(x) x##0, x##1, x##2, x##3

__attribute__((visibility("protected"))) Word mock_arguments[24];

#define PRODUCT(name)                                                                                                  \
    int name(FOUR(a), FOUR(b), FOUR(c), FOUR(d), FOUR(e), FOUR(f)) {                                                   \
        memcpy(mock_arguments, (Word[]){PASS(a), PASS(b), PASS(c), PASS(d), PASS(e), PASS(f)}, sizeof mock_arguments); \
        return MAJOR;                                                                                                  \
    }

#ifdef LT

// A descriptor is a word for each attribute.
static int get(const Word* descriptor, int attribute, void* value, size_t size, size_t* written) {
    return memcpy(value, descriptor + attribute, *written = size), 0;
}
int cublasLtMatmulDescGetAttribute(Word* d, int a, void* v, size_t s, size_t* w) { return get(d, a, v, s, w); }
int cublasLtMatrixLayoutGetAttribute(Word* d, int a, void* v, size_t s, size_t* w) { return get(d, a, v, s, w); }
int cublasLtMatmulDescCreate(void) { return 0; }
PRODUCT(cublasLtMatmul)

#else

typedef struct {
    Word stream, pointer_mode, math_mode;
} Handle;

int cublasGetStream_v2(Handle* handle, Word* stream) { return *stream = handle->stream, 0; }
int cublasGetPointerMode_v2(Handle* handle, int* mode) { return *mode = handle->pointer_mode, 0; }
int cublasGetMathMode(Handle* handle, int* mode) { return *mode = handle->math_mode, 0; }
int cublasCreate_v2(Handle** handle) {
    static Handle only;
    return *handle = &only, 0;
}

#define BOTH(name) PRODUCT(name) PRODUCT(name##_64)
#define GEMM(type) BOTH(cublas##type##gemm_v2) BOTH(cublas##type##gemmStridedBatched) BOTH(cublas##type##gemv_v2) \
    BOTH(cublas##type##syrk_v2) BOTH(cublas##type##syrkx) BOTH(cublas##type##gemmBatched)
GEMM(S) GEMM(D) GEMM(C) GEMM(Z)
BOTH(cublasHgemm) BOTH(cublasHgemmStridedBatched) BOTH(cublasSgemmEx) BOTH(cublasCgemmEx)
BOTH(cublasGemmEx) BOTH(cublasGemmStridedBatchedEx) BOTH(cublasSger_v2) BOTH(cublasDger_v2)
BOTH(cublasCgeru_v2) BOTH(cublasZgeru_v2) BOTH(cublasCgerc_v2) BOTH(cublasZgerc_v2)
BOTH(cublasCherk_v2) BOTH(cublasZherk_v2) BOTH(cublasHgemmBatched) BOTH(cublasGemmBatchedEx)

// A routine that cuBLAS serves through cuBLASLt.
int cublasLtMatmul(FOUR(a), FOUR(b), FOUR(c), FOUR(d));
int mock_through_lt(FOUR(a), FOUR(b), FOUR(c), FOUR(d)) { return -cublasLtMatmul(PASS(a), PASS(b), PASS(c), PASS(d)); }

#endif
