// Reads one input straight into the registers that mma takes, through any modes.
//
// A step is 64 bytes of k. A lane has a quarter of those terms, for an eighth of the LINES (rows of a, or columns of
// b). Terms may come in any order that both inputs share, and lines in any that the epilogue knows. So a lane's share
// is adjacent along whichever of the two the input lies along, and comes in vectors if WHOLE.
//
// Past the last term or line, a share holds earlier ones again.
#pragma once
#include "formula.cuh"

constexpr int OWN_TERMS = 16 / sizeof(Input);

// Where in its step a lane's `j`th term lies.
DEVICE int own_term(int j) { return threadIdx.x % 4 * OWN_TERMS + j; }

template <Index Offsets::* OPERAND, int LINES, bool ALONG_K, bool WHOLE>
struct Reader {
    static constexpr int EACH = LINES / 8;
    // The elements of one load, and the loads along the lines and along k.
    static constexpr int VECTOR = !WHOLE ? 1 : ALONG_K || EACH > OWN_TERMS ? OWN_TERMS : EACH;
    static constexpr int DOWN = ALONG_K ? EACH : EACH / VECTOR, DEEP = ALONG_K ? OWN_TERMS / VECTOR : OWN_TERMS;
    static constexpr int WORDS = VECTOR * sizeof(Input) / 4;
    using Piece = Vector<u32, WORDS>;

    // A lane's share of a step.
    struct Share {
        Piece pieces[DOWN][DEEP];

        // One of the four words of its `i`th line.
        DEVICE u32 word(int i, int w) const {
            if constexpr (ALONG_K)
                return pieces[i][w / WORDS].at[w % WORDS];
            else if constexpr (sizeof(Input) == 4)
                return pieces[i / WORDS][w].at[i % WORDS];
            else
                return __byte_perm(pieces[0][2 * w].at[i / 2], pieces[0][2 * w + 1].at[i / 2], i % 2 ? 0x7632 : 0x5410);
        }

        DEVICE void clear_terms_from(Index end) {
#pragma unroll
            for (int e = 0; e < DOWN * DEEP; ++e)
                if (own_term(e % DEEP) >= end)
                    pieces[e / DEEP][e % DEEP] = {};
        }
    };

    const Input* starts[DOWN];

    // The `i`th line of the lanes 4 × `group` to 4 × `group` + 3.
    static DEVICE int line(int group, int i) { return ALONG_K ? 8 * i + group : EACH * group + i; }

    template <int RANK>
    DEVICE Reader(const Input* input, const Modes<RANK>& lines, Index first) {
        constexpr int RUN = ALONG_K ? 1 : VECTOR;
#pragma unroll
        for (int i = 0; i < DOWN; ++i) {
            const Index own = min(first + line(threadIdx.x % 32 / 4, i * RUN), lines.count - RUN);
            starts[i] = input + lines.offsets(own).*OPERAND;
            // Or the compiler would add up the offsets again for each load.
            asm("" : "+l"(starts[i]));
            __builtin_assume(__isGlobal(starts[i]));
        }
    }

    // Calls `visit(i, j, place)` for each piece of the step that starts at the term `first`.
    template <int RANK, class Visit>
    DEVICE void for_each_piece(const Modes<RANK>& k, Index first, Visit visit) const {
#pragma unroll
        for (int j = 0; j < DEEP; ++j) {
            const Index along = k.offsets(min(first + own_term(j), k.count - OWN_TERMS / DEEP)).*OPERAND;
#pragma unroll
            for (int i = 0; i < DOWN; ++i)
                visit(i, j, reinterpret_cast<const Piece*>(starts[i] + along));
        }
    }

    template <int RANK>
    DEVICE Share load(const Modes<RANK>& k, Index first) const {
        Share share;
        for_each_piece(k, first, [&](int i, int j, const Piece* place) { share.pieces[i][j] = *place; });
        return share;
    }

    template <int RANK>
    DEVICE void prefetch(const Modes<RANK>& k, Index first) const {
        for_each_piece(k, first, [](int, int, const Piece* place) { prefetch_line(place); });
    }
};
