// Turns a grouped product's `ends` into a table of spans, in one block. Each end is clamped between the one before it
// and the role's length, so no span leaves the operands.
//
// With PIECE 0 there is one span for each group. Otherwise each group is cut into spans of at most PIECE, and so is
// what lies past the last end.
//
// Constants: those of the headers, PIECE, and End, the type of `ends`.
#include "async.cuh"
#include "groups/span.cuh"

constexpr int THREADS = 1024;

// Joins each thread's value with those of all the threads before it, and leaves the results in `all` too.
template <class Join>
DEVICE Index scan(Index value, Index (&all)[THREADS], Join join) {
    __shared__ Index of_warps[THREADS / 32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const auto in_warp = [&](Index own) {
        for (int distance = 1; distance < 32; distance *= 2) {
            const Index earlier = __shfl_up_sync(~0u, own, distance);
            own = lane >= distance ? join(earlier, own) : own;
        }
        return own;
    };
    value = in_warp(value);
    __syncthreads();
    if (lane == 31)
        of_warps[warp] = value;
    __syncthreads();
    const Index before = __shfl_sync(~0u, in_warp(of_warps[lane]), max(warp - 1, 0));
    all[threadIdx.x] = value = warp > 0 ? join(before, value) : value;
    __syncthreads();
    return value;
}

struct Arguments {
    const End* ends;
    Spans* table;
    i64 stride; // of `ends`
    Index groups, length;
};

KERNEL(spans, THREADS) {
    __shared__ Index clamped[THREADS], totals[THREADS];
    await_predecessor();
    Index last_end = 0, written = 0;
    for (Index first = 0; first < groups + (PIECE > 0); first += THREADS) {
        const Index group = first + threadIdx.x;
        const i64 wanted = group < groups ? i64(ends[group * stride]) : i64(length);
        const Index end = scan(Index(min(max(wanted, i64(last_end)), i64(length))), clamped,
                               [](Index x, Index y) { return max(x, y); });
        const auto start_of = [&](int own) { return own > 0 ? clamped[own - 1] : last_end; };
        if constexpr (PIECE == 0) {
            if (group < groups)
                table->spans[group] = {group, start_of(threadIdx.x), end};
        } else {
            constexpr int SIZE = PIECE > 0 ? PIECE : 1;
            scan((end - start_of(threadIdx.x) + SIZE - 1) / SIZE, totals, [](Index x, Index y) { return x + y; });
            for (Index piece = threadIdx.x; piece < totals[THREADS - 1]; piece += THREADS) {
                int own = 0;
                for (int step = THREADS / 2; step > 0; step /= 2)
                    own += totals[own + step - 1] <= piece ? step : 0;
                const Index within = piece - (own > 0 ? totals[own - 1] : 0);
                table->spans[written + piece] = {first + own, start_of(own) + within * SIZE, clamped[own]};
            }
            written += totals[THREADS - 1];
        }
        last_end = clamped[THREADS - 1];
    }
    if (threadIdx.x == 0)
        table->count = PIECE > 0 ? written : groups;
}
