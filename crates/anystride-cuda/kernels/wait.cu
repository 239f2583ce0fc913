// Keeps the stream busy for a time, so that the host can queue the work behind it before any of that starts.
// One thread runs it, and it touches no memory.
#include "types.cuh"

DEVICE u64 now() {
    u64 nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

struct Arguments {
    u64 nanoseconds;
};

KERNEL(wait, 1) {
    const u64 start = now();
    while (now() - start < nanoseconds)
        __nanosleep(1000);
}
