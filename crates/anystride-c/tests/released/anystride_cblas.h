// The CBLAS routines of libanystride that the reference <cblas.h> does not declare. `layout`, `transa` and `transb`
// take that header's constants. Do not include this beside a header that declares them itself, such as MKL's.

// Generated from the library's source by tests/headers.rs.

#ifndef ANYSTRIDE_CBLAS_H
#define ANYSTRIDE_CBLAS_H

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// `cblas_sgemm` on `batch_size` triples of matrices, which lie `stridea`, `strideb` and `stridec` elements apart.
// A stride of 0 shares one `a` or `b`; the matrices of `c` must not overlap.
void cblas_sgemm_batch_strided(int layout,
                               int transa,
                               int transb,
                               int m,
                               int n,
                               int k,
                               float alpha,
                               const float *a,
                               int lda,
                               int stridea,
                               const float *b,
                               int ldb,
                               int strideb,
                               float beta,
                               float *c,
                               int ldc,
                               int stridec,
                               int batch_size);

// As `cblas_sgemm_batch_strided`, for `double`.
void cblas_dgemm_batch_strided(int layout,
                               int transa,
                               int transb,
                               int m,
                               int n,
                               int k,
                               double alpha,
                               const double *a,
                               int lda,
                               int stridea,
                               const double *b,
                               int ldb,
                               int strideb,
                               double beta,
                               double *c,
                               int ldc,
                               int stridec,
                               int batch_size);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ANYSTRIDE_CBLAS_H */
