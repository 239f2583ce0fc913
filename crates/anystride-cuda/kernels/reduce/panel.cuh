// A panel: some rows of a, or columns of b, over a stretch of k, on its way through shared memory.
//
// It is copied as lines along its faster mode, in aligned 16-byte pieces, with any gaps between their elements (which
// are under 16 bytes). The pitch in shared memory equals the lines' stride modulo 16 bytes, so this works at any
// alignment. Lines that follow one another closely may be copied as one.
#pragma once
#include "async.cuh"
#include "formula.cuh"

// In bytes.
struct PanelLayout {
    i64 stride;  // From line to line in global memory.
    int pitch;   // The same in shared memory.
    int place;   // Within a stage.
    int joined;  // Whether all lines are copied as one.
    int copiers; // The threads that share a line: one for each piece, or else the whole block.
};

extern __shared__ uint4 tile[];

// Lines run along k if ALONG_K. STEP is the stride within a line, in elements.
template <class T, bool CONJUGATED, bool ALONG_K, int STEP>
struct Panel {
    using Element = T;
    using Factor = Accumulator<T>;
    static constexpr int STEP_BYTES = STEP * sizeof(T);

    const PanelLayout& layout;
    int rows, first_line, first_piece, lines_at_once;

    DEVICE Panel(const PanelLayout& layout, int rows)
        : layout(layout), rows(rows), first_line(threadIdx.x / layout.copiers),
          first_piece(threadIdx.x % layout.copiers), lines_at_once(blockDim.x / layout.copiers) {
        if (first_line >= lines_at_once)
            first_line = 1 << 16;
    }

    // Where the element at `corner` lies in the stage that starts at `stage`.
    DEVICE int origin(int stage, const T* corner) const { return stage + layout.place + (u32(u64(corner)) & 15); }

    DEVICE void start_copy(int stage, const T* corner, int depth) const {
        int lines = ALONG_K ? rows : depth, bytes = ((ALONG_K ? depth : rows) - 1) * STEP_BYTES + sizeof(T);
        if (layout.joined)
            bytes += (lines - 1) * layout.pitch, lines = 1;
        const char* from = reinterpret_cast<const char*>(corner) + first_line * layout.stride;
        u32 to = shared_address(tile) + origin(stage, corner) + u32(first_line) * layout.pitch;
        // The inner loops are unrolled because a copy holds on to its address registers for some time.
        if (layout.copiers < blockDim.x) {
#pragma unroll 4
            for (int line = first_line; line < lines; line += lines_at_once) {
                const int within = 16 * first_piece - int(to & 15);
                if (within < bytes)
                    copy_async<16>(to + within, from + within);
                from += lines_at_once * layout.stride, to += lines_at_once * layout.pitch;
            }
        } else {
#pragma unroll 1
            for (int line = 0; line < lines; ++line, from += layout.stride, to += layout.pitch)
#pragma unroll 4
                for (int within = 16 * first_piece - int(to & 15); within < bytes; within += 16 * layout.copiers)
                    copy_async<16>(to + within, from + within);
        }
    }

    static DEVICE Factor factor(T x) { return conjugate_if<CONJUGATED>(widen(x)); }

    // The bytes from a panel's origin to an element.
    DEVICE int offset(int row, int k) const {
        return ALONG_K ? row * layout.pitch + k * STEP_BYTES : k * layout.pitch + row * STEP_BYTES;
    }
};

template <class T>
DEVICE T read_shared(int place) {
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(tile) + place);
}
