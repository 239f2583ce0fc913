// A program that calls every function of release 0.1.0, whose headers lie unchanged in this folder.
//
// Built with those headers, it stands for a binary that is not rebuilt; with today's, for source that is.

#include <anystride_cblas.h>
#include <stdlib.h>

#include "../check.h"

static float x[] = {1, -2, 3, 4}, y[4];

// Whether a call succeeds, and leaves the listed values at the start of `y`.
#define WRITES(call, ...) (memset(y, 0xff, sizeof y), (call) == ANYSTRIDE_OK && ARE(y, __VA_ARGS__))

static void every_operation_gives_its_result(void) {
    const DLTensor *v = TENSOR(x, 2), *m = TENSOR(x, 2, 2), *stack = TENSOR(x, 1, 2, 2);
    const DLTensor *vector = TENSOR(y, 2), *matrix = TENSOR(y, 2, 2);
    const DLTensor sum = {y, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, NULL, NULL, 0};
    CHECK(WRITES(anystride_dot(m, m, &sum, NULL), 30));
    CHECK(WRITES(anystride_addmv(v, m, v, vector, NULL), 6, -7));
    CHECK(WRITES(anystride_addr(m, v, v, matrix, NULL), 2, -4, 1, 8));
    CHECK(WRITES(anystride_addmm(m, m, m, matrix, NULL), -4, -12, 18, 14));
    CHECK(WRITES(anystride_baddbmm(stack, stack, stack, TENSOR(y, 1, 2, 2), NULL), -4, -12, 18, 14));
    CHECK(WRITES(anystride_addbmm(m, stack, stack, matrix, NULL), -4, -12, 18, 14));
    CHECK(WRITES(anystride_add_product(v, m, m, vector, NULL), 11, 18));
    CHECK(WRITES(anystride_matmul(m, v, vector, NULL), 5, -5));
    CHECK(WRITES(anystride_add(m, v, matrix, NULL), 2, -4, 4, 2));
    CHECK(WRITES(anystride_copy(v, vector, NULL), 1, -2));
    CHECK(WRITES(anystride_abs(v, vector, NULL), 1, 2));
    CHECK(WRITES(anystride_abs_backward(v, TENSOR(x + 2, 2), vector, NULL), 3, -4));
    CHECK(WRITES(anystride_einsum("ij,i->j", (const DLTensor*[]){m, v}, 2, vector, NULL), -5, -10));
    CHECK(anystride_trim(v->device) == ANYSTRIDE_OK && *anystride_version());
}

static void options_are_read_no_further_than_their_size(void) {
    // What follows the struct would be nonsense as a later field.
    anystride_options* options = malloc(2 * sizeof *options);
    memset(options, 0xa5, 2 * sizeof *options);
    *options = *OPTIONS(.alpha = anystride_int(2), .beta = anystride_float(0.5), .addend = TENSOR(x + 2, 2),
                        .activation = ANYSTRIDE_ACTIVATION_RELU, .precision = ANYSTRIDE_PRECISION_IEEE, .stream = NULL);
    CHECK(WRITES(anystride_matmul(TENSOR(x, 2, 2), TENSOR(x, 2), TENSOR(y, 2), options), 11.5, 0));
    free(options);
}

static void constants_keep_their_numbers(void) {
    const int numbered[][10] = {{ANYSTRIDE_ACTIVATION_NONE, ANYSTRIDE_ACTIVATION_RELU, ANYSTRIDE_ACTIVATION_GELU,
                                 ANYSTRIDE_ACTIVATION_GELU_TANH},
                                {ANYSTRIDE_PRECISION_FULL, ANYSTRIDE_PRECISION_IEEE, ANYSTRIDE_PRECISION_TF32},
                                {ANYSTRIDE_OK, ANYSTRIDE_ERROR_SHAPE, ANYSTRIDE_ERROR_DTYPE, ANYSTRIDE_ERROR_LAYOUT,
                                 ANYSTRIDE_ERROR_ARGUMENT, ANYSTRIDE_ERROR_PLACEMENT, ANYSTRIDE_ERROR_UNAVAILABLE,
                                 ANYSTRIDE_ERROR_OUT_OF_MEMORY, ANYSTRIDE_ERROR_DEVICE, ANYSTRIDE_ERROR_INTERNAL}};
    const int counts[] = {4, 3, 10};
    for (int kind = 0; kind < 3; kind++)
        for (int i = 0; i < counts[kind]; i++)
            CHECK(numbered[kind][i] == i);
    const anystride_status status = anystride_copy(TENSOR(x, 3), TENSOR(y, 2), NULL);
    CHECK(status == ANYSTRIDE_ERROR_SHAPE && *anystride_last_error());
}

static void the_batched_blas_routines_give_their_results(void) {
    enum { ROW_MAJOR = 101, AS_IS = 111 };
    cblas_sgemm_batch_strided(ROW_MAJOR, AS_IS, AS_IS, 1, 1, 2, 1, x, 2, 2, x, 1, 2, 0, y, 1, 1, 2);
    CHECK(ARE(y, 5, 25));
    double a[] = {1, -2, 3, 4}, c[] = {1, 1};
    cblas_dgemm_batch_strided(ROW_MAJOR, AS_IS, AS_IS, 1, 1, 2, 2, a, 2, 2, a, 1, 0, 1, c, 1, 1, 2);
    CHECK(c[0] == 11 && c[1] == -9);
}

int main(void) {
    every_operation_gives_its_result();
    options_are_read_no_further_than_their_size();
    constants_keep_their_numbers();
    the_batched_blas_routines_give_their_results();
    return failures > 0;
}
