// Times cuBLAS's calls from C, with or without the stand-in: standin.py builds it, runs it both ways and compares.
// It says that it is ready, and starts when its input ends.
// Each further line is a name, the microseconds that a call keeps the host, and the microseconds until the GPU has
// finished it.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ELEMENTS = 2 * 6000 * 6000, ROUNDS = 15, TINY_PRODUCTS = 1000000 };

static const float one = 1, zero = 0;
static float *a, *b, *c;
static float** pointers[3];
static cublasHandle_t handle;
static cublasLtHandle_t lt_handle;
static cublasLtMatmulDesc_t operation;
static cublasLtMatrixLayout_t of_a, of_b, of_c;
static cublasLtMatmulHeuristicResult_t found;

static void check(int status) {
    if (status)
        exit(fprintf(stderr, "a call failed with the status %d\n", status) != 0);
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int sgemm(int batch, int m, int n, int k) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, b, k, &zero, c, m);
}

static int strided(int batch, int m, int n, int k) {
    return cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, a, m, m * k, b, k, k * n, &zero,
                                     c, m, m * n, batch);
}

static int batched(int batch, int m, int n, int k) {
    return cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, (const float**)pointers[0], m,
                              (const float**)pointers[1], k, &zero, pointers[2], m, batch);
}

// An array, in the GPU's memory, of pointers to the 4 x 4 matrices from `first` on.
static float** point_at(float* first) {
    static float* each[TINY_PRODUCTS];
    float** array;
    for (int i = 0; i < TINY_PRODUCTS; i++)
        each[i] = first + 16 * i;
    check(cudaMalloc((void**)&array, sizeof each) || cudaMemcpy(array, each, sizeof each, cudaMemcpyHostToDevice));
    return array;
}

static int lt(int batch, int m, int n, int k) {
    return cublasLtMatmul(lt_handle, operation, &one, a, of_a, b, of_b, &zero, c, of_c, c, of_c, &found.algo, 0, 0, 0);
}

static void describe(int m, int n, int k) {
    cublasLtMatmulPreference_t preference;
    int count;
    check(cublasLtMatrixLayoutCreate(&of_a, CUDA_R_32F, m, k, m));
    check(cublasLtMatrixLayoutCreate(&of_b, CUDA_R_32F, k, n, k));
    check(cublasLtMatrixLayoutCreate(&of_c, CUDA_R_32F, m, n, m));
    check(cublasLtMatmulPreferenceCreate(&preference));
    cublasLtMatmulAlgoGetHeuristic(lt_handle, operation, of_a, of_b, of_c, of_c, preference, 1, &found, &count);
}

// The least time of some rounds, each of so few calls that the launch queue does not fill.
static void time_calls(const char* name, int call(int, int, int, int), int calls, int batch, int m, int n, int k) {
    double host = INFINITY, whole = INFINITY;
    if (call == lt)
        describe(m, n, k);
    for (int round = 0; round < ROUNDS; round++) {
        const double start = microseconds();
        int status = 0;
        for (int i = 0; i < calls; i++)
            status |= call(batch, m, n, k);
        host = fmin(host, (microseconds() - start) / calls);
        check(cudaDeviceSynchronize() || (n && status));
        whole = fmin(whole, (microseconds() - start) / calls);
    }
    printf("%s %d of %dx%dx%d\t%.3f\t%.3f\n", name, batch, m, n, k, host, whole);
}

int main(void) {
    float* numbers = malloc(ELEMENTS * sizeof(float));
    for (int i = 0; i < ELEMENTS; i++)
        numbers[i] = drand48() - 0.5;
    for (float*** x = (float**[]){&a, &b, &c, NULL}; *x; x++) {
        check(cudaMalloc((void**)*x, ELEMENTS * sizeof(float)));
        check(cudaMemcpy(**x, numbers, ELEMENTS * sizeof(float), cudaMemcpyHostToDevice));
    }
    pointers[0] = point_at(a), pointers[1] = point_at(b), pointers[2] = point_at(c);
    check(cublasCreate(&handle));
    check(cublasLtCreate(&lt_handle));
    check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    puts("ready");
    fflush(stdout);
    getchar();

    // An empty product, whatever its status, launches nothing, so the cost of passing a call on is not lost in a
    // launch's noise.
    time_calls("Sgemm", sgemm, 10000, 1, 64, 0, 64);
    time_calls("LtMatmul", lt, 10000, 1, 64, 0, 64);
    const int shapes[][3] = {{8, 8, 8},      {64, 64, 64},   {256, 256, 256}, {512, 512, 512},  {1024, 1024, 1024},
                             {768, 64, 256}, {64, 72, 3072}, {4, 100000, 4},  {1024, 116, 3072}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        time_calls("Sgemm", sgemm, 100, 1, shapes[i][0], shapes[i][1], shapes[i][2]);
        time_calls("LtMatmul", lt, 100, 1, shapes[i][0], shapes[i][1], shapes[i][2]);
    }
    time_calls("SgemmStridedBatched", strided, 100, 4096, 8, 8, 8);
    time_calls("SgemmBatched", batched, 2, TINY_PRODUCTS, 4, 4, 4);
    time_calls("Sgemm", sgemm, 1, 1, 6000, 6000, 6000);
    time_calls("SgemmStridedBatched", strided, 1, 2, 6000, 6000, 6000);
}
