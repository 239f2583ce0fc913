// The walk over both inputs that `survey.cu` and `halve.cu` share.
//
// A block takes one strip: 64 lines of one input, by one chunk of k. It gathers 64 of k at a time, and four threads
// share each line, with two runs of 8 elements each.
//
// Constants: BATCH_RANK, M_RANK, N_RANK, K_RANK; and for a and b, A_ALONG_K and A_VECTOR as `Gather` takes them;
// SHUFFLED, whether each run of 8 halves is written with its terms in the order 0, 4, 1, 5, 2, 6, 3, 7.
#pragma once
#include "halves/lines.cuh"
#include "tiled/gather.cuh"

constexpr int THREADS = 256, SIDE = 64, RUN = 8;

using Element = Choose<PARTS == 2, c64, f32>;

// One input, and its places in the scratch.
struct Side {
    const Element* input;
    Survey* surveys;            // [batch][line][chunk]
    Line* lines;                // [batch][line]
    f16* halves;                // [batch][high, low][line][pitch]
    Index chunks, chunk_length; // along k
};

struct Arguments {
    Side a, b;
    Flags* flags;
    Index strips_of_a, pitch; // the first blocks take a, the rest b
    Modes<BATCH_RANK> batch;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Modes<K_RANK> k;
};

template <class Layout>
struct Strip {
    Side side;
    Index batch, chunk, line, lines;
    Layout gather;

    DEVICE bool inside() const { return line < lines; }
    DEVICE i64 flat_line() const { return i64(batch) * lines + min(line, lines - 1); }

    // Calls `visit(first, values)` for each of this thread's runs. Past the end of k the values are zeros.
    template <class Visit>
    DEVICE void for_each_run(Element* tile, const Modes<K_RANK>& k, Visit visit) const {
        const Index end = min(k.count, (chunk + 1) * side.chunk_length);
        for (Index first = chunk * side.chunk_length; first < end; first += SIDE) {
            gather.load(tile, k, first);
            commit_copies();
            await_copies<0>();
            __syncthreads();
            Vector<f32, RUN> runs[2];
            const int own = threadIdx.x / 4, row = PARTS == 1 ? own : own / 16 * 8 + own % 8, part = own / 8 % PARTS;
#pragma unroll
            for (int r = 0; r < 2; ++r) {
                const int depth = r * SIDE / 2 + threadIdx.x % 4 * RUN;
                if constexpr (Layout::ALONG_K && PARTS == 1) {
                    runs[r] = *reinterpret_cast<const Vector<f32, RUN>*>(tile + Layout::position(row, depth));
                } else {
#pragma unroll
                    for (int e = 0; e < RUN; ++e)
                        runs[r].at[e] = reinterpret_cast<const f32*>(tile + Layout::position(row, depth + e))[part];
                }
            }
            __syncthreads();
#pragma unroll
            for (int r = 0; r < 2; ++r)
                visit(first + r * SIDE / 2 + Index(threadIdx.x % 4 * RUN), runs[r].at);
        }
    }
};

// Calls `work(strip, tile)` with the strip of this number.
template <class Work>
DEVICE void with_strip(Index number, const Arguments& all, Work work) {
    using GatherA = Gather<Element, &Offsets::a, SIDE / PARTS, SIDE, A_ALONG_K, A_VECTOR, THREADS, 16>;
    using GatherB = Gather<Element, &Offsets::b, SIDE / PARTS, SIDE, B_ALONG_K, B_VECTOR, THREADS, 16>;
    __shared__ __align__(16)
        Element tile[GatherA::ELEMENTS > GatherB::ELEMENTS ? GatherA::ELEMENTS : GatherB::ELEMENTS];

    const bool second = number >= all.strips_of_a;
    const Side side = second ? all.b : all.a;
    const Index lines = count_lines(second ? all.n.count : all.m.count), down = (lines + SIDE - 1) / SIDE;
    const Index own = second ? number - all.strips_of_a : number, matrix = own / (down * side.chunks);
    const Index within = own - matrix * down * side.chunks;
    // Neighbouring blocks take neighbouring memory.
    const bool along_k = second ? B_ALONG_K : A_ALONG_K;
    const Index chunk = along_k ? within % side.chunks : within / down;
    const Index first = (along_k ? within / side.chunks : within % down) * SIDE, line = first + threadIdx.x / 4;

    const Offsets at = all.batch.offsets(matrix);
    if (second)
        work(Strip<GatherB>{side, matrix, chunk, line, lines, GatherB(all.b.input + at.b, all.n, first / PARTS)}, tile);
    else
        work(Strip<GatherA>{side, matrix, chunk, line, lines, GatherA(all.a.input + at.a, all.m, first / PARTS)}, tile);
}
