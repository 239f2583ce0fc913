// Work that overlaps other work: dependent launch, and copies into shared memory.
#pragma once
#include "types.cuh"

// Lets the next kernel start, once every block of this one has said so or ended.
DEVICE void admit_successor() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Every thread of every kernel calls this before it touches global memory: the kernel may have been started while the
// one before it still runs.
DEVICE void await_predecessor(bool admit_next = true) {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    if (admit_next)
        admit_successor();
}

// The barrier of all threads of a cluster, from compute capability 9.0 on.
DEVICE void sync_cluster() {
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

// Asks L2 for a line. That alone may come before `await_predecessor`, since every write goes through L2.
DEVICE void prefetch_line(const void* place) { asm volatile("prefetch.global.L2 [%0];" ::"l"(place)); }

DEVICE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// Starts a copy of BYTES (4, 8 or 16) between aligned addresses. Only `valid` bytes are read; the rest become zeros.
template <int BYTES>
DEVICE void copy_async(u32 to, const void* from, int valid = BYTES) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(valid)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(BYTES), "r"(valid)
                     : "memory");
}

// The same for all of the bytes, or none.
template <int BYTES>
DEVICE void copy_async_if(bool wanted, u32 to, const void* from) {
#define COPY_UNLESS(KIND)                                                                                              \
    asm volatile("{ .reg .pred p; setp.eq.b32 p, %3, 0; cp.async." KIND " [%0], [%1], %2, p; }" ::"r"(to), "l"(from),  \
                 "n"(BYTES), "r"(int(wanted))                                                                          \
                 : "memory")
    if constexpr (BYTES == 16)
        COPY_UNLESS("cg.shared.global.L2::128B");
    else
        COPY_UNLESS("ca.shared.global");
}

// Closes a group of this thread's copies.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most PENDING of this thread's groups are unfinished.
template <int PENDING>
DEVICE void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
