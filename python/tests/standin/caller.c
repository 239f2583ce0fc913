// A library or a program that calls cuBLAS: linked to it, or with -DLOOKS_UP through a pointer that it keeps.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

typedef int Create(void**);
typedef int Sgemm(void*, int, int, int, int, int, const float*, long, int, long, int, const float*, long, int);

#ifdef LOOKS_UP
static Create* cublasCreate_v2;
static Sgemm* cublasSgemm_v2;
#else
Create cublasCreate_v2;
Sgemm cublasSgemm_v2;
#endif

// Gives the status of a product with m rows, by which a report tells the callers apart.
int product(int m) {
#ifdef LOOKS_UP
    if (!cublasSgemm_v2) {
        void* library = dlopen(LOOKS_UP, RTLD_LAZY);
        cublasCreate_v2 = dlsym(library, "cublasCreate_v2");
        cublasSgemm_v2 = dlsym(library, "cublasSgemm_v2");
    }
#endif
    const float one = 1;
    void* handle;
    cublasCreate_v2(&handle);
    return cublasSgemm_v2(handle, 0, 0, m, 2, 3, &one, 1 << 20, m, 2 << 20, 3, &one, 3 << 20, m);
}

// `dlsym` must still know who calls it: only this library's own scope holds this name, and only before the next.
int finds_itself(void) { return dlsym(RTLD_DEFAULT, "finds_itself") == finds_itself && !dlsym(RTLD_NEXT, "product"); }

int main(void) { return printf("%d\n", product(5)) < 0; }
