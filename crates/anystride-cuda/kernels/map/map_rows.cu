// A map, row by row, through registers. A row is the output's fastest mode.
//
// Each row is cut into chunks of CHUNK elements at the output's aligned vectors, so its first and last chunks may be
// short. CHUNK is 1 unless the output's stride is 1. A block takes THREADS * UNROLL consecutive chunks, and a thread
// reads all of its own before it writes any. Right for any strides; fast when the inputs run the same way.
//
// Constants: CHUNK, THREADS, UNROLL, ROWS (of `rows`), ACCESS_A, ACCESS_B, ACCESS_ADDEND, and the headers'.
#include "async.cuh"
#include "map/value.cuh"

struct Arguments {
    Operands operands;
    i64 twin;
    Chunks row;
    Modes<ROWS> rows;
};

KERNEL(map_rows, THREADS) {
    Fetch<InputA, CHUNK, ACCESS_A> from_a[UNROLL];
    Fetch<InputB, CHUNK, ACCESS_B> from_b[UNROLL];
    Fetch<Addend, CHUNK, ACCESS_ADDEND> from_addend[UNROLL];
    Live<CHUNK> live[UNROLL];
    Out* to[UNROLL];

    await_predecessor();
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
        const Index chunk = (Index(blockIdx.x) * UNROLL + u) * THREADS + threadIdx.x;
        const Index which = min(row.chunks.quotient(chunk), rows.count - 1);
        const Offsets origin = rows.offsets(which);
        // A chunk after the last row's lies beyond that row's end, so none of it is live.
        const Index start = (chunk - which * row.chunks.by) * CHUNK - misalignment<CHUNK>(operands.out + origin.out);
        const Operands at = operands + (origin + row.strides * min(start, row.extent));
        live[u] = Live<CHUNK>::of(start, row.extent);
        to[u] = at.out;
        from_a[u].start(at.a, row.strides.a, live[u]);
        from_b[u].start(at.b, row.strides.b, live[u]);
        from_addend[u].start(at.addend, row.strides.addend, live[u]);
    }
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
        const auto x = from_a[u].get();
        const auto y = from_b[u].get();
        const auto z = from_addend[u].get();
        Vector<Out, CHUNK> results;
#pragma unroll
        for (int i = 0; i < CHUNK; ++i)
            results.at[i] = evaluate(operands, x.at[i], y.at[i], z.at[i]);
        write(to[u], twin, results, live[u]);
    }
}
