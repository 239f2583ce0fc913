// The walk over both inputs that `survey.cu` and `halve.cu` share.
//
// A block takes one strip: LINES lines of one input, by one chunk of a part of k. It gathers HELD tiles of 4,096 terms
// at a time. Of each tile a warp takes 8 lines by 64 terms, and four threads share each line, with two runs of 8 terms
// each.
//
// Constants: BATCH_RANK, M_RANK, N_RANK, K_RANK, LINES and HELD; SURVEYED, whether `survey.cu` runs; and for a and b,
// A_ALONG_K and A_VECTOR as `Gather` takes them; SHUFFLED, whether each run of 8 halves is written with its terms in
// the order 0, 4, 1, 5, 2, 6, 3, 7.
#pragma once
#include "halves/lines.cuh"
#include "tiled/gather.cuh"

constexpr int THREADS = 256, RUN = 8, DEPTH = 4096 / LINES, WARPS_A_LINE = DEPTH / 64;

using Element = Choose<PARTS == 2, c64, f32>;

// One input, and its places in the scratch.
struct Side {
    const Element* input;
    Survey* surveys;            // [part][batch][line][chunk][warp]
    Line* lines;                // [part][batch][line]
    f16* halves;                // [batch][high, low][line][pitch]
    Index chunks, chunk_length; // in a part
};

struct Arguments {
    Side a, b;
    Flags flags;
    Index strips_of_a, pitch; // the first blocks take a, the rest b
    Index part_length;
    Modes<BATCH_RANK> batch;
    Modes<M_RANK> m;
    Modes<N_RANK> n;
    Modes<K_RANK> k;
};

// A thread's line in its strip, and its warp's place among those that share the line.
DEVICE int own_line() { return threadIdx.x / 4 % LINES; }
DEVICE int own_warp() { return threadIdx.x / 4 / LINES; }

template <class Layout>
struct Strip {
    Side side;
    Index member, batch, chunk, line, lines; // `member` counts the matrices of all parts
    Index start, end;                        // along k
    Layout gather;

    DEVICE bool inside() const { return line < lines; }
    DEVICE i64 flat_line() const { return i64(member) * lines + min(line, lines - 1); }
    // Whether this thread is the one that writes its line's description.
    DEVICE bool leads() const { return inside() && chunk == 0 && own_warp() == 0 && threadIdx.x % 4 == 0; }

    // Calls `visit(first, values)` for each of this thread's runs. Past the end of k the values are zeros. Unless it
    // `gathers`, shared memory must still hold the whole chunk.
    template <class Visit>
    DEVICE void for_each_run(const Modes<K_RANK>& k, bool gathers, Visit visit) const {
        extern __shared__ __align__(16) Element tiles[];
        const int own = own_line(), row = PARTS == 1 ? own : own / 16 * 8 + own % 8, part = own / 8 % PARTS;
#pragma unroll 1
        for (Index first = start; first < end; first += HELD * DEPTH) {
            if (gathers) {
                if (first > start)
                    __syncthreads();
#pragma unroll 1
                for (int tile = 0; tile < HELD && first + tile * DEPTH < end; ++tile)
                    gather.load_quickly(tiles + tile * Layout::ELEMENTS, k, first + tile * DEPTH);
                commit_copies();
                await_copies<0>();
                __syncthreads();
            }
#pragma unroll 1
            for (int tile = 0; tile < HELD && first + tile * DEPTH + 64 * own_warp() < end; ++tile) {
#pragma unroll
                for (int r = 0; r < 2; ++r) {
                    const int depth = 64 * own_warp() + 32 * r + threadIdx.x % 4 * RUN;
                    const Element* const place = tiles + tile * Layout::ELEMENTS + Layout::position(row, depth);
                    Vector<f32, RUN> run;
                    if constexpr (Layout::ALONG_K && PARTS == 1) {
                        run = *reinterpret_cast<const Vector<f32, RUN>*>(place);
                    } else {
#pragma unroll
                        for (int e = 0; e < RUN; ++e)
                            run.at[e] = reinterpret_cast<const f32*>(place + Layout::position(0, e))[part];
                    }
                    visit(first + Index(tile * DEPTH + depth), run.at);
                }
            }
        }
    }

    // Finds the largest magnitude and the non-zeros of each warp's part of each line, and clears the line's loss.
    DEVICE void survey(const Modes<K_RANK>& k) const {
        Survey found = {0, NO_NONZERO};
        for_each_run(k, true, [&](Index first, const f32(&values)[RUN]) {
            const bool counts = found.only != MANY_NONZEROS;
#pragma unroll
            for (int e = 0; e < RUN; ++e)
                found.largest = max(found.largest, __float_as_uint(values[e]) & 0x7fffffff);
            if (counts) {
#pragma unroll
                for (int e = 0; e < RUN; ++e)
                    if (values[e] != 0)
                        found.only = found.only == NO_NONZERO ? i32(first) + e : MANY_NONZEROS;
            }
        });
        found.join_across_line();
        if (inside() && threadIdx.x % 4 == 0)
            side.surveys[(flat_line() * side.chunks + chunk) * WARPS_A_LINE + own_warp()] = found;
        if (leads())
            side.lines[flat_line()].lost = 0;
    }

    // What all the surveys of a line have found.
    DEVICE Survey surveyed(i64 flat) const {
        Survey all = {0, NO_NONZERO};
#pragma unroll 4
        for (Index i = threadIdx.x % 4; i < side.chunks * WARPS_A_LINE; i += 4)
            all.join(side.surveys[flat * side.chunks * WARPS_A_LINE + i]);
        all.join_across_line();
        return all;
    }
};

// Calls `work(strip)` with the strip of this number.
template <class Work>
DEVICE void with_strip(Index number, const Arguments& all, Work work) {
    using GatherA = Gather<Element, &Offsets::a, LINES / PARTS, DEPTH, A_ALONG_K, A_VECTOR, THREADS, 16>;
    using GatherB = Gather<Element, &Offsets::b, LINES / PARTS, DEPTH, B_ALONG_K, B_VECTOR, THREADS, 16>;
    const bool second = number >= all.strips_of_a;
    const Side side = second ? all.b : all.a;
    const Index lines = count_lines(second ? all.n.count : all.m.count), down = (lines + LINES - 1) / LINES;
    const Index own = second ? number - all.strips_of_a : number, member = own / (down * side.chunks);
    const Index within = own - member * down * side.chunks;
    // Neighbouring blocks take neighbouring memory, unless they must share their surveys.
    const bool along_k = !SURVEYED || (second ? B_ALONG_K : A_ALONG_K);
    const Index chunk = along_k ? within % side.chunks : within / down;
    const Index first = (along_k ? within / side.chunks : within % down) * LINES, line = first + own_line();

    const Index part = member / all.batch.count, matrix = member - part * all.batch.count;
    const Index start = part * all.part_length + chunk * side.chunk_length;
    const Index end = min(min(all.k.count, (part + 1) * all.part_length), start + side.chunk_length);

    const Offsets at = all.batch.offsets(matrix);
    if (second)
        work(Strip<GatherB>{side, member, matrix, chunk, line, lines, start, end,
                            GatherB(all.b.input + at.b, all.n, first / PARTS)});
    else
        work(Strip<GatherA>{side, member, matrix, chunk, line, lines, start, end,
                            GatherA(all.a.input + at.a, all.m, first / PARTS)});
}
