// Times small BLAS calls in each library that is named, in turns, and prints nanoseconds a call: the least of 25 rounds.
//
//     cc -O2 bench/blas.c -ldl -o blas && ./blas libopenblas.so.0 target/release/libanystride.so

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_LIBRARIES = 8, ROUNDS = 25, CALLS = 2000, ELEMENTS = 1 << 16 };
enum Routine { DOT, AXPY, GER, GEMV, GEMM };
static const char* const SYMBOLS[] = {"ddot_", "daxpy_", "dger_", "dgemv_", "dgemm_"};

// Calls whose side goes from `least` to `most` and round again. `step` is the increment of their vectors.
typedef struct {
    enum Routine routine;
    const char* transposes;
    int least, most, step;
} Case;

static const Case CASES[] = {
    {DOT, "", 8, 8, 1},      {AXPY, "", 8, 8, 1},      {GER, "", 8, 8, 1},      {GEMV, "N", 8, 8, 1},
    {GEMV, "T", 8, 8, 1},    {GEMM, "NN", 8, 8, 1},    {GEMM, "NT", 8, 8, 1},   {GEMM, "TN", 8, 8, 1},
    {GEMM, "TT", 8, 8, 1},   {DOT, "", 1, 32, 1},      {DOT, "", 1, 2000, 1},   {DOT, "", 1, 500, 9},
    {AXPY, "", 1, 32, 1},    {AXPY, "", 1, 2000, 1},   {AXPY, "", 1, 500, 9},   {GER, "", 1, 8, 1},
    {GER, "", 1, 100, 1},    {GER, "", 1, 40, 9},      {GEMV, "N", 1, 8, 1},    {GEMV, "T", 1, 8, 1},
    {GEMV, "N", 1, 100, 1},  {GEMV, "T", 1, 100, 1},   {GEMV, "N", 1, 40, 9},   {GEMV, "T", 1, 40, 9},
    {GEMM, "NN", 1, 8, 1},   {GEMM, "NN", 1, 40, 1},   {GEMM, "NT", 1, 40, 1},  {GEMM, "TN", 1, 40, 1},
    {GEMM, "TT", 1, 40, 1},
};

static double a[ELEMENTS], b[ELEMENTS], c[ELEMENTS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * time.tv_sec + time.tv_nsec;
}

// Fortran takes every argument by address.
typedef const void* P;

static double nanoseconds(void* routine, Case x) {
    const double half = 0.5, start = now();
    const char* t = x.transposes;
    for (int call = 0, n = x.least; call < CALLS; call++, n = n < x.most ? n + 1 : x.least) {
        const int *step = &x.step, *ld = &x.most;
        switch (x.routine) {
        case DOT:
            ((double (*)(P, P, P, P, P))routine)(&n, a, step, b, step);
            break;
        case AXPY:
            ((void (*)(P, P, P, P, P, P))routine)(&n, &half, a, step, c, step);
            break;
        case GER:
            ((void (*)(P, P, P, P, P, P, P, P, P))routine)(&n, &n, &half, a, step, b, step, c, ld);
            break;
        case GEMV:
            ((void (*)(P, P, P, P, P, P, P, P, P, P, P))routine)(t, &n, &n, &half, a, ld, b, step, &half, c, step);
            break;
        case GEMM:
            ((void (*)(P, P, P, P, P, P, P, P, P, P, P, P, P))routine)(t, t + 1, &n, &n, &n, &half, a, ld, b, ld, &half, c, ld);
            break;
        }
    }
    return (now() - start) / CALLS;
}

int main(int count, char** names) {
    void* libraries[MOST_LIBRARIES];
    if (--count < 1 || count > MOST_LIBRARIES)
        return fprintf(stderr, "name from 1 to %d BLAS libraries\n", MOST_LIBRARIES), 2;
    for (int i = 0; i < count; i++)
        if (!(libraries[i] = dlopen(names[i + 1], RTLD_NOW)))
            return fprintf(stderr, "%s\n", dlerror()), 1;
    for (int i = 0; i < ELEMENTS; i++)
        a[i] = rand() / (double)RAND_MAX - 0.5, b[i] = rand() / (double)RAND_MAX - 0.5;

    for (const Case* x = CASES; x < CASES + sizeof CASES / sizeof *CASES; x++) {
        double least[MOST_LIBRARIES];
        for (int round = 0; round < ROUNDS; round++)
            for (int i = 0; i < count; i++) {
                double time = nanoseconds(dlsym(libraries[i], SYMBOLS[x->routine]), *x);
                least[i] = round == 0 || time < least[i] ? time : least[i];
            }
        printf("%-7s %-2s sides %d to %-4d step %d", SYMBOLS[x->routine], x->transposes, x->least, x->most, x->step);
        for (int i = 0; i < count; i++)
            printf(" %9.1f", least[i]);
        puts("");
    }
}
