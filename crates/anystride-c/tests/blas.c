// What Debian's BLAS test programs cannot see. It is linked with libanystride alone.

#include <anystride_cblas.h>
#include <cblas.h>
#include <complex.h>
#include <math.h>

#include "check.h"

static int illegal;

void cblas_xerbla(int position, const char* routine, const char* format, ...) {
    (void)format;
    illegal = strcmp(routine, "cblas_sgemm_batch_strided") == 0 ? position : -1;
}

void sgemv_(const char*, const int*, const int*, const float*, const float*, const int*, const float*, const int*,
            const float*, float*, const int*);

static void beta_zero_never_reads_the_output(void) {
    float c[] = {NAN}, y[] = {NAN};
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 1, FLOATS(2), 1, FLOATS(3), 1, 0, c, 1);
    cblas_sgemv(CblasColMajor, CblasNoTrans, 1, 1, 1, FLOATS(2), 1, FLOATS(3), 1, 0, y, 1);
    CHECK(ARE(c, 6) && ARE(y, 6));
}

static void alpha_zero_never_reads_the_inputs(void) {
    float c[] = {2};
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 1, 0, NULL, 1, NULL, 1, 3, c, 1);
    cblas_sgemv(CblasRowMajor, CblasTrans, 1, 1, 0, NULL, 1, NULL, 1, 2, c, 1);
    cblas_sger(CblasRowMajor, 1, 1, 0, NULL, 1, NULL, 1, c, 1);
    cblas_saxpy(1, 0, NULL, 1, c, 1);
    CHECK(ARE(c, 12));
}

static void an_empty_sum_scales_gemms_output_but_not_gemvs(void) {
    float c[] = {2};
    cblas_sgemv(CblasRowMajor, CblasNoTrans, 1, 0, 1, NULL, 1, NULL, 1, 5, c, 1);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 1, 1, 0, 1, NULL, 1, NULL, 1, 3, c, 1);
    CHECK(ARE(c, 6));
}

static void level_1_takes_an_increment_of_zero(void) {
    float y[] = {1, 1, 1};
    CHECK(cblas_sdot(3, FLOATS(1, 2, 3), -1, FLOATS(2), 0) == 12);
    cblas_saxpy(3, 2, FLOATS(1, 2, 3), 1, y, 0);
    cblas_saxpy(3, 1, FLOATS(5), 0, y, -1);
    CHECK(ARE(y, 18, 6, 6));
}

// One shared `a`, padded matrices of `b`, and guard values between those of `c`, against plain loops.
static void a_strided_batch_equals_plain_loops(CBLAS_LAYOUT layout, CBLAS_TRANSPOSE transa, CBLAS_TRANSPOSE transb) {
    enum { M = 2, N = 3, K = 4, LD = 5, STRIDE = 23, BATCH = 3, SIZE = BATCH * STRIDE };
    double a[SIZE], b[SIZE], c[SIZE], expected[SIZE];
    float af[SIZE], bf[SIZE], cf[SIZE];
    for (int i = 0; i < SIZE; i++)
        af[i] = a[i] = i % 7 - 3, bf[i] = b[i] = i % 11 - 5, cf[i] = c[i] = expected[i] = i;
#define AT(trans, row, column)                                                                                         \
    ((layout == CblasRowMajor) == (trans == CblasNoTrans) ? row * LD + column : column * LD + row)
    for (int p = 0; p < BATCH; p++)
        for (int i = 0; i < M; i++)
            for (int j = 0; j < N; j++) {
                double* element = &expected[p * STRIDE + AT(CblasNoTrans, i, j)];
                *element *= 3;
                for (int l = 0; l < K; l++)
                    *element += 2 * a[AT(transa, i, l)] * b[p * STRIDE + AT(transb, l, j)];
            }
    cblas_dgemm_batch_strided(layout, transa, transb, M, N, K, 2, a, LD, 0, b, LD, STRIDE, 3, c, LD, STRIDE, BATCH);
    cblas_sgemm_batch_strided(layout, transa, transb, M, N, K, 2, af, LD, 0, bf, LD, STRIDE, 3, cf, LD, STRIDE, BATCH);
    for (int i = 0; i < SIZE; i++)
        CHECK(c[i] == expected[i] && cf[i] == expected[i]);
}

// A matrix as BLAS sees it, in memory that may be aligned to only 4 bytes.
typedef struct {
    char* at;
    int down, across;
} Strided;

static double get(Strided x, int row, int column) {
    double value;
    return memcpy(&value, x.at + (row * x.down + column * x.across) * (int)sizeof value, sizeof value), value;
}

enum { ROOM = 1 << 18 };
static double memory[4][ROOM + 1];
enum Routine { DOT, AXPY, GER, GEMV, GEMM, ROUTINES };

// A vector whose increment may be negative. `lowest` is the address that BLAS is given.
static Strided vector(char* lowest, int length, int increment, int is_row) {
    char* at = lowest + (increment < 0 ? (1 - length) * increment * (int)sizeof(double) : 0);
    return (Strided){at, is_row ? 0 : increment, is_row ? increment : 0};
}

static Strided matrix(char* at, int ld, int rows_are_dense) {
    return (Strided){at, rows_are_dense ? ld : 1, rows_are_dense ? 1 : ld};
}

static int below(int bound) {
    static unsigned state;
    return (int)((state = state * 1664525 + 1013904223) >> 8) % bound;
}

// One random call on whole numbers, against plain loops. The gaps of its output must keep their values.
static void a_call_equals_plain_loops(enum Routine routine, int most) {
    int m = 1 + below(most), n = 1 + below(most), k = 1 + below(most), row_major = below(2), ta = below(2), tb = below(2);
    const int increments[] = {1, 1, 1, 2, -1, -3}, incx = increments[below(6)], incy = increments[below(6)];
    const int ld = most + below(3), used = routine <= AXPY ? 3 * most : ld * (most + 3);
    const CBLAS_LAYOUT layout = row_major ? CblasRowMajor : CblasColMajor;
    // 114 is OpenBLAS's CblasConjNoTrans.
    const CBLAS_TRANSPOSE transa = ta ? 112 + below(2) : 111 + 3 * below(2), transb = tb ? 112 : 111 + 3 * below(2);
    double alpha = below(2) ? 1 : -2, beta = below(3) * 1.5, one = 1;
    char* at[3];
    for (int i = 0; i < 3; i++) {
        at[i] = (char*)memory[i] + (below(8) == 0 ? 4 : 0);
        for (int j = 0; j < used; j++)
            memory[3][j] = below(9) - 4;
        memcpy(at[i], memory[3], used * sizeof(double));
    }
    const void *x = at[0], *y = at[1];
    void* out = at[2];
    Strided a = matrix(at[0], ld, row_major != ta), b = matrix(at[1], ld, row_major != tb), c = matrix(out, ld, row_major);
    if (routine == DOT) {
        m = n = 1, alpha = 1, beta = 0, a = vector(at[0], k, incx, 1), b = vector(at[1], k, incy, 0);
        double sum = cblas_ddot(k, x, incx, y, incy);
        memcpy(out, &sum, sizeof sum);
    } else if (routine == AXPY) {
        m = k = 1, beta = 1, a.at = (char*)&one, b = vector(at[1], n, incx, 1), c = vector(out, n, incy, 1);
        cblas_daxpy(n, alpha, y, incx, out, incy);
    } else if (routine == GER) {
        k = 1, beta = 1, a = vector(at[0], m, incx, 0), b = vector(at[1], n, incy, 1);
        cblas_dger(layout, m, n, alpha, x, incx, y, incy, out, ld);
    } else if (routine == GEMV) {
        n = 1, b = vector(at[1], k, incx, 0), c = vector(out, m, incy, 0);
        cblas_dgemv(layout, transa, ta ? k : m, ta ? m : k, alpha, x, ld, y, incx, beta, out, incy);
    } else {
        cblas_dgemm(layout, transa, transb, m, n, k, alpha, x, ld, y, ld, beta, out, ld);
    }
    // The last array still has what the output began with.
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double* expected = memory[3] + (c.at - at[2]) / (int)sizeof(double) + i * c.down + j * c.across;
            *expected *= beta;
            for (int l = 0; l < k; l++)
                *expected += alpha * get(a, i, l) * get(b, l, j);
        }
    int wrong = 0;
    for (int i = 0; i < used; i++)
        wrong += get(matrix(out, 0, 1), 0, i) != memory[3][i];
    CHECK(wrong == 0);
}

static void every_routine_equals_plain_loops_at_any_size_stride_and_alignment(void) {
    const int largest[ROUTINES] = {ROOM / 3, ROOM / 3, 500, 500, 130};
    for (int routine = 0; routine < ROUTINES; routine++)
        for (int round = 0; round < 1000; round++)
            a_call_equals_plain_loops(routine, round < 12 ? largest[routine] : round % 2 ? 5 : 40);
}

// An element of a complex matrix after a CBLAS_TRANSPOSE.
static double complex operated(const char* at, int ld, int row_major, int operation, int row, int column) {
    const int dense_rows = row_major != (operation == CblasTrans || operation == CblasConjTrans);
    double complex value;
    memcpy(&value, at + sizeof value * (dense_rows ? row * ld + column : column * ld + row), sizeof value);
    return operation >= CblasConjTrans ? conj(value) : value;
}

// Fills a, b and c with whole numbers, at addresses that may be aligned to only 4 bytes. The last array is as c.
static void fill_complex(char* at[3], int count) {
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 2 * count; j++)
            memory[3][j] = below(9) - 4;
        at[i] = memcpy((char*)memory[i] + (below(4) == 0 ? 4 : 0), memory[3], count * sizeof(double complex));
    }
}

static int differences(char* c, int count) {
    int wrong = 0;
    for (int i = 0; i < 2 * count; i++)
        wrong += get(matrix(c, 0, 1), 0, i) != memory[3][i];
    return wrong;
}

// Debian's programs stop at a size of 9, and know neither CblasConjNoTrans nor odd addresses.
static void zgemm_equals_plain_loops(int most) {
    const int m = 1 + below(most), n = 1 + below(most), k = 1 + below(most), ld = most + below(3);
    const int row_major = below(2), ta = 111 + below(4), tb = 111 + below(4);
    const double complex alpha = 2 - I, beta = below(2) * (1 + 3 * I);
    char* at[3];
    fill_complex(at, ld * most);
    cblas_zgemm(102 - row_major, ta, tb, m, n, k, &alpha, at[0], ld, at[1], ld, &beta, at[2], ld);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            double complex* expected = (double complex*)memory[3] + (row_major ? i * ld + j : j * ld + i);
            *expected *= beta;
            for (int l = 0; l < k; l++)
                *expected += alpha * operated(at[0], ld, row_major, ta, i, l) * operated(at[1], ld, row_major, tb, l, j);
        }
    CHECK(differences(at[2], ld * most) == 0);
}

// The other triangle keeps its values, and a Hermitian diagonal loses its imaginary parts.
static void zsyrk_and_zherk_equal_plain_loops(int most) {
    const int n = 1 + below(most), k = below(most), ld = most + below(3), row_major = below(2), lower = below(2);
    const int hermitian = below(2), trans = 111 + below(2) * (1 + hermitian);
    const double complex alpha = hermitian ? -2 : 2 - I, beta = below(2) * (hermitian ? 3 : 1 + 3 * I);
    char* at[3];
    fill_complex(at, ld * most);
    if (hermitian)
        cblas_zherk(102 - row_major, 121 + lower, trans, n, k, creal(alpha), at[0], ld, creal(beta), at[2], ld);
    else
        cblas_zsyrk(102 - row_major, 121 + lower, trans, n, k, &alpha, at[0], ld, &beta, at[2], ld);
    for (int i = 0; i < n; i++)
        for (int j = lower ? 0 : i; j < (lower ? i + 1 : n); j++) {
            double complex* expected = (double complex*)memory[3] + (row_major ? i * ld + j : j * ld + i);
            *expected = beta * (hermitian && i == j ? creal(*expected) : *expected);
            for (int l = 0; l < k; l++) {
                const double complex second = operated(at[0], ld, row_major, trans, j, l);
                *expected += alpha * operated(at[0], ld, row_major, trans, i, l) * (hermitian ? conj(second) : second);
            }
        }
    CHECK(differences(at[2], ld * most) == 0);
}

static void an_empty_matrix_may_have_a_leading_dimension_of_zero(void) {
    float c[] = {2};
    cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 0, 1, NULL, 0, NULL, 0, 3, c, 1);
    CHECK(ARE(c, 6));
}

static void an_output_that_plainly_overlaps_an_input_gets_the_result_of_the_old_values(void) {
    float x[] = {1, 2, 3, 4}, square[] = {1, 2, 3, 4};
    cblas_saxpy(3, 1, x, 1, x + 1, 1);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, square, 2, square, 2, 0, square, 2);
    CHECK(ARE(x, 1, 3, 5, 7) && ARE(square, 7, 10, 15, 22));
}

static int refusal(int lda, int ldb, int ldc, int stridec, int count) {
    float x[8] = {0};
    illegal = 0;
    cblas_sgemm_batch_strided(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, x, lda, 0, x, ldb, 0, 0, x, ldc,
                              stridec, count);
    return illegal;
}

static void a_batchs_illegal_argument_goes_to_the_programs_handler(void) {
    CHECK(refusal(2, 2, 2, 4, 2) == 0 && refusal(2, 2, 2, 0, 1) == 0);
    CHECK(refusal(1, 2, 2, 4, 2) == 9 && refusal(2, 1, 2, 4, 2) == 12 && refusal(2, 2, 1, 4, 2) == 16);
    CHECK(refusal(2, 2, 2, 3, 2) == 17 && refusal(2, 2, 2, 4, -1) == 18);
}

static void without_a_handler_an_illegal_call_returns(void) {
    float y[] = {7};
    int one = 1;
    sgemv_("?", &one, &one, y, y, &one, y, &one, y, y, &one);
    CHECK(ARE(y, 7) && strstr(anystride_last_error(), "sgemv_: argument 1 "));
}

int main(void) {
    beta_zero_never_reads_the_output();
    alpha_zero_never_reads_the_inputs();
    an_empty_sum_scales_gemms_output_but_not_gemvs();
    level_1_takes_an_increment_of_zero();
    for (int bits = 0; bits < 8; bits++)
        a_strided_batch_equals_plain_loops(bits & 1 ? CblasRowMajor : CblasColMajor,
                                           bits & 2 ? CblasTrans : CblasNoTrans,
                                           bits & 4 ? CblasConjTrans : CblasNoTrans);
    every_routine_equals_plain_loops_at_any_size_stride_and_alignment();
    for (int round = 0; round < 300; round++) {
        zgemm_equals_plain_loops(round < 20 ? 150 : 12);
        zsyrk_and_zherk_equal_plain_loops(round < 20 ? 150 : 12);
    }
    an_empty_matrix_may_have_a_leading_dimension_of_zero();
    an_output_that_plainly_overlaps_an_input_gets_the_result_of_the_old_values();
    a_batchs_illegal_argument_goes_to_the_programs_handler();
    without_a_handler_an_illegal_call_returns();
    return failures != 0;
}
