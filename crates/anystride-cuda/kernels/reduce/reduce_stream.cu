// Sums of a * b, or of a alone, straight from memory through registers. Every element of the output is a sum of its
// own: nothing is shared between them but the caches. Right for any strides.
//
// One mode, `cut`, is read in chunks of CHUNK steps. If ALONG_K it is summed, its cuts fall at a's aligned vectors, and
// a slot is one element of the output. Otherwise a slot is one chunk of the output. A block takes consecutive slots and
// gives each of them several lanes, which share out its terms and add their sums in a fixed order. Neighbouring threads
// take neighbouring chunks. The blocks along y share out the terms likewise, and each writes a part of split-K.
//
// Constants: ALONG_K, CHUNK, THREADS, BLOCKS (that a multiprocessor holds), UNROLL, KEPT and SUMMED (how many modes of
// each kind there are beside `cut`), ACCESS_A, ACCESS_B, and the headers'.
#include "async.cuh"
#include "chunk.cuh"
#include "formula.cuh"

constexpr int SUMS = ALONG_K ? 1 : CHUNK;

template <int RANK>
using AnyModes = Modes<(RANK > 0 ? RANK : 1)>;

struct Arguments {
    Operands operands;
    Chunks cut;
    AnyModes<KEPT> kept;
    AnyModes<SUMMED> summed;
    Divisor neighbours; // The lanes of a slot if ALONG_K, and then a power of two; otherwise `slots`.
    Index lanes, slots; // In a block.
    i64 part_stride;
};

// Finds the chunk with this index: returns the offsets of its run of `cut`, and leaves its place in that run.
template <int RANK>
DEVICE Offsets find_run(const Chunks& cut, const AnyModes<RANK>& others, Index& chunk) {
    if constexpr (RANK == 0)
        return {};
    // A chunk after the last run's lies beyond that run's end, so none of it is live.
    const Index run = min(cut.chunks.quotient(chunk), others.count - 1);
    chunk -= run * cut.chunks.by;
    return others.offsets(run);
}

DEVICE void accumulate(Sum (&sums)[SUMS], const Vector<InputA, CHUNK>& x, const Vector<InputB, CHUNK>& y, int i) {
    Sum& sum = sums[i % SUMS];
    sum = ACCESS_B == Access::Absent ? add(sum, convert<Sum>(factor_a(x.at[i])))
                                     : multiply_add(factor_a(x.at[i]), factor_b(y.at[i]), sum);
}

// Leaves the total in lane 0, of `lanes` that are `spacing` threads apart. Other threads pass a lane beyond those.
DEVICE void add_lanes(Sum (&sums)[SUMS], int lane, int lanes, int spacing) {
    __shared__ Sum passed[SUMS][THREADS];
    while (lanes > 1) {
        const int half = (lanes + 1) / 2;
        if (half <= lane && lane < lanes)
#pragma unroll
            for (int i = 0; i < SUMS; ++i)
                passed[i][threadIdx.x] = sums[i];
        __syncthreads();
        if (lane + half < lanes)
#pragma unroll
            for (int i = 0; i < SUMS; ++i)
                sums[i] = add(sums[i], passed[i][threadIdx.x + half * spacing]);
        lanes = half;
    }
}

KERNEL(reduce_stream, THREADS, BLOCKS) {
    const int far = neighbours.quotient(threadIdx.x), near = threadIdx.x - far * int(neighbours.by);
    const int lane = ALONG_K ? near : far, lanes = this->lanes;
    Index slot = Index(blockIdx.x) * slots + (ALONG_K ? far : near);

    Offsets origin;
    Live<CHUNK> outputs;
    if constexpr (ALONG_K) {
        origin = kept.offsets(min(slot, kept.count - 1));
        outputs = {0, slot < kept.count};
    } else {
        origin = find_run<KEPT>(cut, kept, slot);
        origin = origin + cut.strides * min(slot * CHUNK, cut.extent);
        outputs = Live<CHUNK>::of(slot * CHUNK, cut.extent);
    }
    const InputA* const a = operands.a + origin.a;
    const InputB* const b = operands.b + origin.b;

    await_predecessor();
    Sum sums[SUMS] = {};
    const Index items = !outputs.any() || lane >= lanes ? 0 : ALONG_K ? cut.chunks.by * summed.count : summed.count;
#pragma unroll 1
    for (Index first = blockIdx.y * UNROLL * lanes + lane; first < items; first += gridDim.y * UNROLL * lanes) {
        Fetch<InputA, CHUNK, ACCESS_A> from_a[UNROLL];
        Fetch<InputB, CHUNK, ACCESS_B> from_b[UNROLL];
        Live<CHUNK> live[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) {
            Index item = first + u * lanes;
            Offsets at;
            if constexpr (ALONG_K) {
                at = find_run<SUMMED>(cut, summed, item);
                const Index start = item * CHUNK - misalignment<CHUNK>(a + at.a);
                at = at + cut.strides * min(start, cut.extent);
                live[u] = Live<CHUNK>::of(start, cut.extent);
            } else {
                at = summed.offsets(min(item, items - 1));
                live[u] = {0, item < items ? outputs.end : 0};
            }
            from_a[u].start(a + at.a, cut.strides.a, live[u]);
            from_b[u].start(b + at.b, cut.strides.b, live[u]);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; ++u) {
            const auto x = from_a[u].get();
            const auto y = from_b[u].get();
            // A chunk with no live step is all zeros. Across k, what is not live goes to sums that are not written.
            if (ALONG_K && CHUNK > 1 && !live[u].all()) {
#pragma unroll
                for (int i = 0; i < CHUNK; ++i)
                    if (live[u].has(i))
                        accumulate(sums, x, y, i);
            } else {
#pragma unroll
                for (int i = 0; i < CHUNK; ++i)
                    accumulate(sums, x, y, i);
            }
        }
    }

    if constexpr (ALONG_K) {
        for (int by = min(lanes, 32) / 2; by > 0; by /= 2)
            sums[0] = add(sums[0], exchange(sums[0], by));
        add_lanes(sums, lane % 32 == 0 ? lane / 32 : THREADS, lanes / 32, 32);
    } else {
        add_lanes(sums, lane, lanes, slots);
    }
    if (lane > 0 || !outputs.any())
        return;

    Fetch<Addend, SUMS, HAS_ADDEND ? Access::Strided : Access::Absent> from_addend;
    const Live<SUMS> live = {0, outputs.end};
    from_addend.start(operands.addend + origin.addend, cut.strides.addend, live);
    Vector<Out, SUMS> results;
#pragma unroll
    for (int i = 0; i < SUMS; ++i)
        results.at[i] = operands.finish(sums[i], from_addend.get().at[i]);
    Out* const out = operands.out + (origin.out + blockIdx.y * part_stride);
    if (cut.strides.out == 1 && misalignment<SUMS>(out) == 0) {
        store(out, results, live);
    } else {
#pragma unroll
        for (int i = 0; i < SUMS; ++i)
            if (live.has(i))
                out[i * cut.strides.out] = results.at[i];
    }
}
