// anystride: dense linear algebra on tensors with any strides, on NVIDIA GPUs and on CPUs.
//
// Every operation writes out = activation(alpha * value + beta * addend), where the addend is `t` or
// `options->addend`, and `out` has exactly the result's shape. A call that is refused leaves `out` as it was,
// except an einsum in slices whose later slice finds no memory for a plan's scratch.
//
// - Each DLTensor must describe valid memory, and all must be on one device. Null strides mean row-major order. The
//   structs and the options are not used after the call has returned.
// - A call on the CPU has finished when it returns. A call on a GPU is queued on `options->stream`, which belongs to
//   the GPU's primary context; the tensors' memory must stay valid until the work has finished.
// - `out` may be the addend, or overlap any input: the result is as if the inputs had been read first. It must not
//   overlap itself.
// - Every function may be called from any thread.

// Generated from the library's source by tests/headers.rs.

#ifndef ANYSTRIDE_H
#define ANYSTRIDE_H

#include <stddef.h>
#include <stdint.h>
#include "anystride_dlpack.h"


// No activation.
#define ANYSTRIDE_ACTIVATION_NONE 0

// Zero where x < 0, else x, so NaN stays. It is the only activation that integers take.
#define ANYSTRIDE_ACTIVATION_RELU 1

// GELU, through erf.
#define ANYSTRIDE_ACTIVATION_GELU 2

// The tanh approximation of GELU.
#define ANYSTRIDE_ACTIVATION_GELU_TANH 3

// `x / (1 + exp(-x))`.
#define ANYSTRIDE_ACTIVATION_SILU 4

// A float32 product may use any method that is as accurate as plain arithmetic.
#define ANYSTRIDE_PRECISION_FULL 0

// It may use only round-to-nearest multiplies and adds.
#define ANYSTRIDE_PRECISION_IEEE 1

// It may also use TF32, which rounds the inputs to 11 significant bits.
#define ANYSTRIDE_PRECISION_TF32 2

// The outcome of a call. Later releases may add codes; every code but `ANYSTRIDE_OK` is a failure.
typedef enum {
  // The work was done, or on a GPU was queued.
  ANYSTRIDE_OK = 0,
  // Shapes that do not go together.
  ANYSTRIDE_ERROR_SHAPE = 1,
  // Dtypes that do not go together, or one that is not supported.
  ANYSTRIDE_ERROR_DTYPE = 2,
  // An output that may overlap itself, a misaligned pointer, or strides that span too much.
  ANYSTRIDE_ERROR_LAYOUT = 3,
  // Any other argument that has no meaning, such as a null pointer or a malformed equation.
  ANYSTRIDE_ERROR_ARGUMENT = 4,
  // Operands on different devices, or on a kind of device that is not supported.
  ANYSTRIDE_ERROR_PLACEMENT = 5,
  // A GPU that cannot be used: no driver, no such GPU, or a forked process.
  ANYSTRIDE_ERROR_UNAVAILABLE = 6,
  // Too little memory. The device still works.
  ANYSTRIDE_ERROR_OUT_OF_MEMORY = 7,
  // A failure inside the driver or one of the vendor's libraries.
  ANYSTRIDE_ERROR_DEVICE = 8,
  // A bug in this library.
  ANYSTRIDE_ERROR_INTERNAL = 9,
} anystride_status;

// Alpha or beta. Make one with `anystride_int`, `anystride_float` or `anystride_complex`; all zeros means "not set".
typedef struct {
  uint64_t opaque[3];
} anystride_scalar;

// The rest of the formula, and where it runs. Zero is each field's default, so fill the struct with zeros, set `size`,
// and then set what you need. A null pointer stands for all the defaults.
typedef struct {
  // `sizeof(anystride_options)`, which lets later releases add fields.
  size_t size;
  // What multiplies the value; 1 if not set. With 0 the inputs are not read.
  anystride_scalar alpha;
  // What multiplies the addend; 1 if not set. With 0 the addend is not read. It is an error without an addend.
  anystride_scalar beta;
  // An addend for an operation that has no `t`. It broadcasts to the output.
  const DLTensor *addend;
  // One of `ANYSTRIDE_ACTIVATION_*`.
  int32_t activation;
  // One of `ANYSTRIDE_PRECISION_*`.
  int32_t precision;
  // On a GPU, the `cudaStream_t` or `CUstream` to queue the work on; null is the legacy default stream. The CPU
  // ignores it.
  void *stream;
  // The order of an einsum, in place of the search: `path_steps` pairs of positions. As in NumPy, each step takes two
  // factors out of the list, and appends their product.
  const size_t *path;
  // The number of pairs in `path`, which is one less than that of the operands.
  size_t path_steps;
  // The most bytes of temporaries that may live at once; no bound if 0. An einsum that needs more runs in slices.
  size_t max_bytes;
  // Null, or one flag for each operand but `t`, `ends` and the scales. An operand is conjugated where its flag is not 0.
  const uint8_t *conj;
} anystride_options;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's latest failed call, in UTF-8, or "" if none has failed. It is valid until the thread's
// next failed call.
const char *anystride_last_error(void);

// The library's version, such as "0.1.0".
const char *anystride_version(void);

// A scalar that keeps a 64-bit integer exactly.
anystride_scalar anystride_int(int64_t value);

// A floating scalar. Integer operands take it only if it is a whole number.
anystride_scalar anystride_float(double value);

// A complex scalar. It makes the result complex, even if `imaginary` is 0.
anystride_scalar anystride_complex(double real, double imaginary);

// The sum of a * b over any two shapes with equally many elements, paired in row-major order. `out` is 0-d.
anystride_status anystride_dot(const DLTensor *a,
                               const DLTensor *b,
                               const DLTensor *out,
                               const anystride_options *options);

// beta * t + alpha * a x, for `a` of shape [m, k] and `x` of [k].
anystride_status anystride_addmv(const DLTensor *t,
                                 const DLTensor *a,
                                 const DLTensor *x,
                                 const DLTensor *out,
                                 const anystride_options *options);

// beta * t + alpha * the outer product of `x` of shape [m] and `y` of [n].
anystride_status anystride_addr(const DLTensor *t,
                                const DLTensor *x,
                                const DLTensor *y,
                                const DLTensor *out,
                                const anystride_options *options);

// beta * t + alpha * a b, for `a` of shape [m, k] and `b` of [k, n].
anystride_status anystride_addmm(const DLTensor *t,
                                 const DLTensor *a,
                                 const DLTensor *b,
                                 const DLTensor *out,
                                 const anystride_options *options);

// beta * t[i] + alpha * a[i] b[i] for each i, for `a` of shape [batch, m, k] and `b` of [batch, k, n].
anystride_status anystride_baddbmm(const DLTensor *t,
                                   const DLTensor *a,
                                   const DLTensor *b,
                                   const DLTensor *out,
                                   const anystride_options *options);

// beta * t + alpha * the sum of a[i] b[i], for `a` of shape [batch, m, k] and `b` of [batch, k, n].
anystride_status anystride_addbmm(const DLTensor *t,
                                  const DLTensor *a,
                                  const DLTensor *b,
                                  const DLTensor *out,
                                  const anystride_options *options);

// beta * t + alpha * a * b by element, summed over the axes where `t` has extent 1. `out` has `t`'s shape.
anystride_status anystride_add_product(const DLTensor *t,
                                       const DLTensor *a,
                                       const DLTensor *b,
                                       const DLTensor *out,
                                       const anystride_options *options);

// NumPy's matmul: batch axes broadcast, and a 1-d operand is a row or a column.
anystride_status anystride_matmul(const DLTensor *a,
                                  const DLTensor *b,
                                  const DLTensor *out,
                                  const anystride_options *options);

// beta * t + alpha * x, where `t` and `x` broadcast against each other.
anystride_status anystride_add(const DLTensor *t,
                               const DLTensor *x,
                               const DLTensor *out,
                               const anystride_options *options);

// x, in `out`'s layout and dtype. A copy that converts takes no alpha, addend or activation.
anystride_status anystride_copy(const DLTensor *x, const DLTensor *out, const anystride_options *options);

// |x|, which is real.
anystride_status anystride_abs(const DLTensor *x, const DLTensor *out, const anystride_options *options);

// grad * sign(x), where the sign of zero and of NaN is 0. That of a complex `x` is x / |x|.
anystride_status anystride_abs_backward(const DLTensor *x,
                                        const DLTensor *grad,
                                        const DLTensor *out,
                                        const anystride_options *options);

// A product for each of G groups, whose running totals are in `ends`: int32 or int64, on the operands' device. The
// shapes of `a`, `b` and `out` are [M, k], [G, k, n] and [M, n]; or [G, m, k], [k, N] and [m, N]; or [m, K], [K, n] and
// [G, m, n]. The capital extent is the one that is cut.
anystride_status anystride_grouped_matmul(const DLTensor *a,
                                          const DLTensor *b,
                                          const DLTensor *ends,
                                          const DLTensor *out,
                                          const anystride_options *options);

// The matmul of a * a_scale and b * b_scale. Each operand is an 8-bit float or int8, or else a half type. A scale is
// float32, or null for none. It has its operand's rank, and along an axis of n the extent 1, n, or n / 128 rounded up.
anystride_status anystride_scaled_matmul(const DLTensor *a,
                                         const DLTensor *b,
                                         const DLTensor *a_scale,
                                         const DLTensor *b_scale,
                                         const DLTensor *out,
                                         const anystride_options *options);

// Writes `x` as 8-bit `values` and a `scale`, for `anystride_scaled_matmul`. The scale's extents say which elements
// share one. No two of the tensors may overlap. `stream` is as in the options.
anystride_status anystride_quantize(const DLTensor *x, const DLTensor *values, const DLTensor *scale, void *stream);

// NumPy's einsum of `count` operands, from 1 to 10,000. An ellipsis that the output lacks is summed.
anystride_status anystride_einsum(const char *equation,
                                  const DLTensor *const *operands,
                                  size_t count,
                                  const DLTensor *out,
                                  const anystride_options *options);

// Sets the `ndim`, the extents and the `dtype` of `out` to those of an einsum's result. `out->ndim` says how many
// extents `out->shape` has room for; 64 is always enough. Of the operands it reads only the shapes and the dtypes.
anystride_status anystride_einsum_result(const char *equation,
                                         const DLTensor *const *operands,
                                         size_t count,
                                         DLTensor *out);

// Gives the scratch memory that the library has cached on a device back to the system.
anystride_status anystride_trim(DLDevice place);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ANYSTRIDE_H */
