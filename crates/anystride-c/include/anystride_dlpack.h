// Gives anystride.h DLPack's DLTensor: from <dlpack/dlpack.h> where that is installed or was included first, and
// otherwise from the definitions below, which have the same names and layout.

#ifndef ANYSTRIDE_DLPACK_H
#define ANYSTRIDE_DLPACK_H

#if !defined(DLPACK_DLPACK_H_) && !defined(ANYSTRIDE_OWN_DLPACK) && defined(__has_include)
#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

#ifndef DLPACK_DLPACK_H_
#include <stdint.h>

typedef enum { kDLCPU = 1, kDLCUDA = 2, kDLCUDAHost = 3, kDLCUDAManaged = 13 } DLDeviceType;

typedef enum {
  kDLInt = 0,
  kDLUInt = 1,
  kDLFloat = 2,
  kDLBfloat = 4,
  kDLComplex = 5,  // `bits` counts both parts
  kDLBool = 6,
  kDLFloat8_e4m3fn = 10,
  kDLFloat8_e5m2 = 12,
} DLDataTypeCode;

typedef struct {
  DLDeviceType device_type;
  int32_t device_id;
} DLDevice;

typedef struct {
  uint8_t code;  // a DLDataTypeCode
  uint8_t bits;
  uint16_t lanes;  // 1
} DLDataType;

typedef struct {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  int64_t *strides;      // in elements; null for row-major order
  uint64_t byte_offset;  // from `data` to the element whose indices are all 0
} DLTensor;

#endif
#endif
