// The anystride_* functions on the CPU.

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "check.h"

static float X[] = {1, 2, 3, 4};

#define REFUSED(call, status, words) CHECK((call) == (status) && strstr(anystride_last_error(), words))

static void every_operation_gives_its_value(void) {
    float o[4];
    DLTensor *x = TENSOR(X, 2, 2), *v = TENSOR(FLOATS(10, 1), 2), *signs = TENSOR(FLOATS(-2, 0, 3), 3);
    DLTensor *rows = TENSOR(X, 2, 1, 2), *columns = TENSOR(X, 2, 2, 1), *hundred = TENSOR(FLOATS(100), 1);
    DLTensor scalar = {o, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, NULL, NULL, 0};
    CHECK(!anystride_dot(x, TENSOR(X, 4), &scalar, NULL) && ARE(o, 30));
    CHECK(!anystride_addmv(hundred, x, v, TENSOR(o, 2), NULL) && ARE(o, 112, 134));
    CHECK(!anystride_addr(x, v, TENSOR(X, 2), TENSOR(o, 2, 2), NULL) && ARE(o, 11, 22, 4, 6));
    CHECK(!anystride_addmm(v, x, TENSOR(FLOATS(0, 1, 1, 0), 2, 2), TENSOR(o, 2, 2), NULL) && ARE(o, 12, 2, 14, 4));
    CHECK(!anystride_baddbmm(hundred, rows, columns, TENSOR(o, 2, 1, 1), NULL) && ARE(o, 105, 125));
    CHECK(!anystride_addbmm(hundred, rows, columns, TENSOR(o, 1, 1), NULL) && ARE(o, 130));
    CHECK(!anystride_add_product(v, x, x, TENSOR(o, 2), NULL) && ARE(o, 20, 21));
    CHECK(!anystride_matmul(v, x, TENSOR(o, 2), NULL) && ARE(o, 13, 24));
    CHECK(!anystride_einsum("ij,jk,k", (const DLTensor*[]){x, x, v}, 3, TENSOR(o, 2), NULL) && ARE(o, 80, 172));
    CHECK(!anystride_add(v, x, TENSOR(o, 2, 2), OPTIONS(.alpha = anystride_int(2))) && ARE(o, 12, 5, 16, 9));
    CHECK(!anystride_copy(x, TENSOR(o, 2, 2), NULL) && ARE(o, 1, 2, 3, 4));
    CHECK(!anystride_abs(signs, TENSOR(o, 3), NULL) && ARE(o, 2, 0, 3));
    CHECK(!anystride_abs_backward(signs, hundred, TENSOR(o, 3), NULL) && ARE(o, -100, 0, 100));
    CHECK(!anystride_trim(x->device));
}

static void an_einsums_result_is_known_before_any_memory_exists(void) {
    const DLTensor* operands[] = {TENSOR(NULL, 5, 1, 2, 3), TENSOR(NULL, 7, 3, 4)};
    int64_t shape[5] = {0};
    DLTensor out = {.ndim = 3, .shape = shape};
    CHECK(anystride_einsum_result("...ij,...jk", operands, 2, &out) == ANYSTRIDE_ERROR_SHAPE && shape[0] == 0);
    out.ndim = 5;
    CHECK(anystride_einsum_result("...ij,...kj", operands, 2, &out) == ANYSTRIDE_ERROR_SHAPE && out.ndim == 5);
    CHECK(anystride_einsum_result("...ij,...jk", operands, 2, NULL) == ANYSTRIDE_ERROR_ARGUMENT);
    CHECK(!anystride_einsum_result("...ij,...jk", operands, 2, &out));
    CHECK(out.ndim == 4 && !memcmp(shape, INTS(5, 7, 2, 4, 0), sizeof shape));
    CHECK(out.dtype.code == kDLFloat && out.dtype.bits == 32 && out.dtype.lanes == 1);
    out.shape = NULL;
    CHECK(!anystride_einsum_result("ijk->", operands + 1, 1, &out) && out.ndim == 0);
}

static void options_set_the_rest_of_the_formula(void) {
    float o[2];
    DLTensor *x = TENSOR(FLOATS(1, -2), 2), *out = TENSOR(o, 2);
    anystride_options* all = OPTIONS(.alpha = anystride_float(0.5), .beta = anystride_int(-1), .addend = x,
                                     .activation = ANYSTRIDE_ACTIVATION_RELU, .precision = ANYSTRIDE_PRECISION_IEEE);
    CHECK(!anystride_copy(x, out, all) && ARE(o, 0, 1));
    CHECK(!anystride_copy(x, out, OPTIONS(.activation = ANYSTRIDE_ACTIVATION_GELU)) && fabs(o[0] - 0.841345) < 1e-5);
    CHECK(!anystride_copy(x, out, OPTIONS(.activation = ANYSTRIDE_ACTIVATION_GELU_TANH)) &&
          fabs(o[0] - 0.841192) < 1e-5);
    CHECK(!anystride_add(TENSOR(FLOATS(NAN), 1), x, out, OPTIONS(.beta = anystride_float(0))) && ARE(o, 1, -2));

    int64_t value = 1, odd = (1LL << 53) + 1;
    DLTensor integer = {&value, {kDLCPU, 0}, 0, {kDLInt, 64, 1}, NULL, NULL, 0};
    CHECK(!anystride_copy(&integer, &integer, OPTIONS(.alpha = anystride_int(odd))) && value == odd);
}

static DLTensor* as(uint8_t code, uint8_t bits, DLTensor* tensor) {
    return tensor->dtype = (DLDataType){code, bits, 1}, tensor;
}

#define COMPLEX(...) as(kDLComplex, 64, TENSOR(__VA_ARGS__))

static void each_factor_has_its_own_flag_for_conjugation(void) {
    float o[4];
    DLTensor *x = COMPLEX(FLOATS(1, 2, 0, 3), 2), *y = COMPLEX(FLOATS(2, 0, 1, -1), 2), sum = *COMPLEX(o, 1);
    const uint8_t first[] = {1, 0, 0}, second[] = {0, 9}, both[] = {1, 1};
    sum.ndim = 0;
    CHECK(!anystride_dot(x, y, &sum, NULL) && ARE(o, 5, 7));
    CHECK(!anystride_dot(x, y, &sum, OPTIONS(.conj = first)) && ARE(o, -1, -7));
    CHECK(!anystride_dot(x, y, &sum, OPTIONS(.conj = second)) && ARE(o, -1, 7));
    CHECK(!anystride_dot(x, y, &sum, OPTIONS(.conj = both)) && ARE(o, 5, -7));
    CHECK(!anystride_add(y, x, COMPLEX(o, 2), OPTIONS(.conj = first)) && ARE(o, 3, -2, 1, -4));
    CHECK(!anystride_einsum("i,i,j->", (const DLTensor*[]){x, y, y}, 3, &sum, OPTIONS(.conj = first)) && ARE(o, -10, -20));
}

static void dtypes_mix_and_a_complex_scalar_makes_a_result_complex(void) {
    float o[4] = {0};
    DLTensor *x = TENSOR(X, 2, 2), *z = COMPLEX(FLOATS(0, 1, 1, 0), 2), result = {.ndim = 1, .shape = INTS(0)};
    CHECK(!anystride_matmul(x, z, COMPLEX(o, 2), NULL) && ARE(o, 2, 1, 4, 3));
    CHECK(!anystride_copy(TENSOR(X, 2), COMPLEX(o, 2), OPTIONS(.alpha = anystride_complex(3, -1))) && ARE(o, 3, -1, 6, -2));
    REFUSED(anystride_copy(z, TENSOR(o, 2), NULL), ANYSTRIDE_ERROR_DTYPE, "real");
    CHECK(!anystride_abs(COMPLEX(FLOATS(3, -4), 1), TENSOR(o, 1), NULL) && ARE(o, 5));

    // The codes are those of bool and e4m3, which an older dlpack.h lacks.
    DLTensor *mask = as(6, 8, TENSOR(((uint8_t[]){0, 7}), 2)), *narrow = as(10, 8, TENSOR(((uint8_t[]){0x38, 0xfe}), 2));
    DLTensor* pixels = as(kDLUInt, 16, TENSOR(((uint16_t[]){65535, 1}), 2));
    CHECK(!anystride_matmul(x, mask, TENSOR(o, 2), NULL) && ARE(o, 2, 4));
    CHECK(!anystride_matmul(x, pixels, TENSOR(o, 2), NULL) && ARE(o, 65537, 196609));
    CHECK(!anystride_copy(narrow, TENSOR(o, 2), NULL) && ARE(o, 1, -448));
    CHECK(!anystride_einsum_result("i,i->i", (const DLTensor*[]){z, as(kDLFloat, 64, TENSOR(NULL, 2))}, 2, &result));
    CHECK(result.dtype.code == kDLComplex && result.dtype.bits == 128);
}

static void each_group_has_its_own_product_and_bad_ends_write_nothing(void) {
    float o[] = {NAN, NAN, NAN, NAN};
    DLTensor *rows = TENSOR(X, 4, 1), *weights = TENSOR(FLOATS(10, NAN, 100), 3, 1, 1), *out = TENSOR(o, 4, 1);
    DLTensor* ends = as(kDLInt, 64, TENSOR(INTS(1, 1, 3), 3));
    CHECK(!anystride_grouped_matmul(rows, weights, ends, out, OPTIONS(.addend = rows)) && ARE(o, 11, 202, 303, 4));
    CHECK(!anystride_grouped_matmul(TENSOR(X, 1, 4), rows, ends, TENSOR(o, 3, 1, 1), NULL) && ARE(o, 1, 0, 13, 4));
    ends->data = INTS(2, 1, 3);
    CHECK(anystride_grouped_matmul(rows, weights, ends, out, NULL) && ARE(o, 1, 0, 13, 4));
    REFUSED(anystride_grouped_matmul(rows, weights, NULL, out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "ends: ");
}

static void quantized_values_and_their_scale_multiply_as_the_original(void) {
    int8_t bytes[4];
    float scales[2], o[4];
    DLTensor *x = TENSOR(FLOATS(254, -8, 1, 63.5), 2, 2), *values = as(kDLInt, 8, TENSOR(bytes, 2, 2));
    DLTensor *scale = TENSOR(scales, 2, 1), *ones = as(kDLBfloat, 16, TENSOR(((uint16_t[]){0x3f80, 0x3f80}), 2, 1));
    CHECK(!anystride_quantize(x, values, scale, NULL) && ARE(scales, 2, 0.5));
    CHECK(!memcmp(bytes, (int8_t[]){127, -4, 2, 127}, 4));
    CHECK(!anystride_scaled_matmul(values, ones, scale, NULL, TENSOR(o, 2, 1), NULL) && ARE(o, 246, 64.5));
    CHECK(!anystride_scaled_matmul(values, values, scale, scale, TENSOR(o, 2, 2), NULL) &&
          ARE(o, 64508, -2540, 317.5, 4024.25));
    REFUSED(anystride_quantize(x, values, TENSOR(x->data, 2, 1), NULL), ANYSTRIDE_ERROR_LAYOUT, "apart");
    REFUSED(anystride_quantize(x, values, NULL, NULL), ANYSTRIDE_ERROR_ARGUMENT, "quantize: scale: ");
}

static void an_einsum_takes_a_path_and_a_bound(void) {
    float o[4];
    DLTensor *x = TENSOR(X, 2, 2), *out = TENSOR(o, 2, 2);
    const DLTensor* three[] = {x, x, x};
    size_t path[] = {1, 2, 0, 1};
    CHECK(!anystride_einsum("ij,jk,kl", three, 3, out, OPTIONS(.path = path, .path_steps = 2, .max_bytes = 16)) &&
          ARE(o, 37, 54, 81, 118));
    REFUSED(anystride_einsum("ij,jk,kl", three, 3, out, OPTIONS(.path = path, .path_steps = 1)),
            ANYSTRIDE_ERROR_ARGUMENT, "leaves 2");
    REFUSED(anystride_einsum("ij,jk,kl", three, 3, out, OPTIONS(.path_steps = 2)), ANYSTRIDE_ERROR_ARGUMENT, "null");
    REFUSED(anystride_einsum("ij,jk,kl", three, 3, out, OPTIONS(.max_bytes = 1)), ANYSTRIDE_ERROR_OUT_OF_MEMORY,
            "the limit is 1");
}

static void a_later_releases_options_work_unless_they_set_a_new_field(void) {
    float o[4];
    struct {
        anystride_options known;
        int64_t later;
    } grown = {{.size = sizeof grown}, 0};
    CHECK(!anystride_copy(TENSOR(X, 4), TENSOR(o, 4), &grown.known));
    grown.later = 1;
    REFUSED(anystride_copy(TENSOR(X, 4), TENSOR(o, 4), &grown.known), ANYSTRIDE_ERROR_ARGUMENT, "beyond");
    grown.known.size = 0;
    REFUSED(anystride_copy(TENSOR(X, 4), TENSOR(o, 4), &grown.known), ANYSTRIDE_ERROR_ARGUMENT, "options.size is 0");
}

static void strides_and_the_byte_offset_are_followed(void) {
    float o[2];
    DLTensor* tail = TENSOR(X, 2);
    tail->byte_offset = 8;
    CHECK(!anystride_copy(tail, TENSOR(o, 2), NULL) && ARE(o, 3, 4));
    tail->strides = INTS(-2);
    CHECK(!anystride_copy(tail, TENSOR(o, 2), NULL) && ARE(o, 3, 1));
    CHECK(!anystride_matmul(TENSOR(NULL, 2, 0), TENSOR(NULL, 0), TENSOR(o, 2), NULL) && ARE(o, 0, 0));
}

static void an_output_may_overlap_its_inputs(void) {
    float o[] = {1, 2, 3, 4};
    DLTensor* x = TENSOR(o, 2, 2);
    CHECK(!anystride_matmul(x, x, x, NULL) && ARE(o, 7, 10, 15, 22));
    CHECK(!anystride_add(TENSOR(o + 1, 3), TENSOR(o, 3), TENSOR(o + 1, 3), NULL) && ARE(o, 7, 17, 25, 37));
    CHECK(!anystride_add(TENSOR(o, 2), x, x, NULL) && ARE(o, 14, 34, 32, 54));

    enum { SIDE = 200, COUNT = 2 * SIDE * SIDE };
    float* ones = malloc(COUNT * sizeof *ones);
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    DLTensor* stack = TENSOR(ones, 2, SIDE, SIDE);
    CHECK(!anystride_matmul(stack, stack, stack, NULL));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += ones[i] != SIDE;
    CHECK(wrong == 0);
    free(ones);
}

static void a_refusal_names_its_cause_and_writes_nothing(void) {
    float o[] = {9, 9};
    DLTensor *x = TENSOR(X, 2), *out = TENSOR(o, 2), bad;
    REFUSED(anystride_abs(TENSOR(X, 3), out, NULL), ANYSTRIDE_ERROR_SHAPE, "abs: x is [3]");
    REFUSED(anystride_abs(TENSOR(X, -2), out, NULL), ANYSTRIDE_ERROR_SHAPE, "negative");
    REFUSED(anystride_abs(NULL, out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "abs: x: ");
    REFUSED(anystride_abs(x, NULL, NULL), ANYSTRIDE_ERROR_ARGUMENT, "abs: out: ");
    REFUSED(anystride_abs(TENSOR(NULL, 2), out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "null");
    REFUSED(anystride_abs(x, out, OPTIONS(.activation = 99)), ANYSTRIDE_ERROR_ARGUMENT, "activation is 99");
    REFUSED(anystride_abs(x, out, OPTIONS(.precision = -1)), ANYSTRIDE_ERROR_ARGUMENT, "precision is -1");
    REFUSED(anystride_abs(x, out, OPTIONS(.alpha = {{7}})), ANYSTRIDE_ERROR_ARGUMENT, "anystride_float");
    REFUSED(anystride_abs(x, out, OPTIONS(.beta = anystride_int(2))), ANYSTRIDE_ERROR_ARGUMENT, "no addend");
    REFUSED(anystride_add(x, x, out, OPTIONS(.addend = x)), ANYSTRIDE_ERROR_ARGUMENT, "second addend");
    REFUSED(anystride_einsum(NULL, (const DLTensor*[]){x}, 1, out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "equation");
    REFUSED(anystride_einsum("i", NULL, 1, out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "operands");
    REFUSED(anystride_einsum("", NULL, 0, out, NULL), ANYSTRIDE_ERROR_ARGUMENT, "1 to 10000");
    bad = *out, bad.strides = INTS(0);
    REFUSED(anystride_abs(x, &bad, NULL), ANYSTRIDE_ERROR_LAYOUT, "overlap itself");
    bad = *x, bad.byte_offset = 1;
    REFUSED(anystride_abs(&bad, out, NULL), ANYSTRIDE_ERROR_LAYOUT, "multiple of 4");
    bad = *x, bad.dtype = (DLDataType){kDLComplex, 32, 1};
    REFUSED(anystride_abs(&bad, out, NULL), ANYSTRIDE_ERROR_DTYPE, "abs: x: ");
    bad = *x, bad.device.device_type = (DLDeviceType)10;
    REFUSED(anystride_abs(&bad, out, NULL), ANYSTRIDE_ERROR_PLACEMENT, "device (10, 0)");
    CHECK(anystride_trim((DLDevice){kDLCUDA, 9999}) == ANYSTRIDE_ERROR_UNAVAILABLE);
    CHECK(ARE(o, 9, 9));
}

static void* fail_on_another_thread(void* unused) {
    CHECK(strcmp(anystride_last_error(), "") == 0);
    REFUSED(anystride_copy(NULL, NULL, NULL), ANYSTRIDE_ERROR_ARGUMENT, "copy");
    return unused;
}

static void each_thread_has_its_own_last_error(void) {
    pthread_t thread;
    anystride_abs(NULL, NULL, NULL);
    CHECK(!pthread_create(&thread, NULL, fail_on_another_thread, NULL) && !pthread_join(thread, NULL));
    CHECK(strncmp(anystride_last_error(), "abs", 3) == 0);
}

int main(void) {
    every_operation_gives_its_value();
    an_einsums_result_is_known_before_any_memory_exists();
    options_set_the_rest_of_the_formula();
    each_factor_has_its_own_flag_for_conjugation();
    dtypes_mix_and_a_complex_scalar_makes_a_result_complex();
    each_group_has_its_own_product_and_bad_ends_write_nothing();
    quantized_values_and_their_scale_multiply_as_the_original();
    an_einsum_takes_a_path_and_a_bound();
    a_later_releases_options_work_unless_they_set_a_new_field();
    strides_and_the_byte_offset_are_followed();
    an_output_may_overlap_its_inputs();
    a_refusal_names_its_cause_and_writes_nothing();
    each_thread_has_its_own_last_error();
    return failures != 0;
}
