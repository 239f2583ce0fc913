// A map, tile by tile, through shared memory: for operands that run different ways, or whose rows are short.
//
// A tile is a box over any number of modes, and a block takes one. All tiles have one size: the last along a mode is
// moved back to fit, and does not write what it shares with the one before.
//
// 1. Each input's part is copied as lines: ranges of memory with no gap of 16 bytes, in aligned 16-byte pieces. Every
//    pitch in shared memory equals the input's stride modulo 16 bytes, so this works at any alignment.
// 2. The output's part is rows of adjacent elements, each of which may span several modes (the columns). A thread
//    gathers one aligned vector of CHUNK elements at a time; then the rows' ragged ends go one element a thread.
//
// Memory is slow to write part of a sector. So tiles that follow one another along the rows may overlap by a sector,
// and then each row passes from one tile to the next at a sector's boundary, the seam.
//
// Constants: CHUNK, THREADS, the ranks AXES, ROWS, COLUMNS, LINES_A, LINES_B and LINES_ADDEND, and the headers'.
#include "async.cuh"
#include "map/value.cuh"

// Division within a tile, where the index times the divisor is under 2³¹.
struct Extent {
    Index by, magic;

    DEVICE int quotient(int index) const { return __umulhi(2 * index, u32(magic)); }

    // Leaves the quotient in `index` and returns the remainder.
    DEVICE int divide(int& index) const {
        const int whole = index;
        index = quotient(whole);
        return whole - index * int(by);
    }
};

// A mode along which there are several tiles.
struct Axis {
    Divisor tiles;
    Index step, last_start;
    Offsets strides;
};

// One input's lines. Strides, pitches and places are in bytes.
template <int RANK>
struct Lines {
    Index place;   // Of the first line in shared memory, less its misalignment.
    Index lowest;  // The start of a line, from its element at index 0.
    Index bytes;   // Of a line.
    Index swizzle; // The shift that brings down the address bits which scatter pieces over the banks.
    Index count;   // Of pieces in all.
    Extent pieces; // In a line, at most.
    struct {
        Extent extent;
        Index stride, pitch; // The stride alone is in elements.
    } modes[RANK];
};

// A mode of the output's tile. `steps` holds the output's stride and the inputs' pitches.
struct RowMode {
    Extent extent;
    Index axis_bit, overlap; // The last tile along that axis skips this many steps.
    Offsets steps;
};

struct Rows {
    Index count, length;
    Extent chunks;           // The most whole vectors in a row.
    Index axis_bit, overlap; // As in RowMode, for the axis along which rows go on, and in elements.
    Index handover;          // Where the next tile's row starts.
    Index seam;              // The elements whose multiple a seam's address is.
    Index ragged;            // Whether a row can start or end inside a vector, other than at a seam.
    RowMode modes[ROWS];
    // Element j of a row lies at the sum of j / period * weights.
    struct {
        Extent period;
        Offsets weights;
    } columns[COLUMNS];
};

extern __shared__ uint4 tile[];

template <class T, bool PRESENT>
struct Staged {
    int origin, swizzle;

    DEVICE int scatter(int place) const { return place ^ (place >> swizzle & 0x70); }

    template <int RANK>
    DEVICE Staged(const T* corner, const Lines<RANK>& lines) : swizzle(lines.swizzle) {
        if constexpr (PRESENT) {
            const char* first = reinterpret_cast<const char*>(corner) + lines.lowest;
            const int first_place = lines.place + misalignment<16>(first);
            origin = first_place - lines.lowest;
#pragma unroll 2
            for (int index = threadIdx.x; index < int(lines.count); index += THREADS) {
                int line = index, place = first_place;
                const int piece = lines.pieces.divide(line);
                Index offset = 0;
#pragma unroll
                for (int i = 0; i < RANK; ++i) {
                    const int step = i + 1 < RANK ? lines.modes[i].extent.divide(line) : line;
                    offset += step * lines.modes[i].stride;
                    place += step * int(lines.modes[i].pitch);
                }
                const int within = 16 * piece - (place & 15);
                if (within < int(lines.bytes))
                    copy_async<16>(shared_address(tile) + scatter(place + within),
                                   first + i64(offset) * i64(sizeof(T)) + within);
            }
        }
    }

    DEVICE T operator[](int offset) const {
        if constexpr (PRESENT)
            return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(tile) + scatter(origin + offset));
        else
            return {};
    }
};

// A row of a tile: where it lies, and the elements of it that the tile writes.
struct Row {
    Offsets origin;
    Out* to;
    int begin, end;
};

struct Arguments {
    Operands operands;
    i64 twin;
    Axis axes[AXES];
    Lines<LINES_A> lines_a;
    Lines<LINES_B> lines_b;
    Lines<LINES_ADDEND> lines_addend;
    Rows rows;
};

KERNEL(map_tiles, THREADS) {
    Offsets corner = {};
    u32 not_first = 0, not_last = 0; // A bit for each axis.
    Index rest = blockIdx.x;
#pragma unroll
    for (int i = 0; i < AXES; ++i) {
        const Axis& axis = axes[i];
        const Index next = i + 1 < AXES ? axis.tiles.quotient(rest) : 0;
        const Index start = (rest - next * axis.tiles.by) * axis.step;
        corner = corner + axis.strides * min(start, axis.last_start);
        not_first |= u32(start > 0) << i;
        not_last |= u32(start < axis.last_start) << i;
        rest = next;
    }

    await_predecessor();
    const Staged<InputA, HAS_A> from_a(operands.a + corner.a, lines_a);
    const Staged<InputB, HAS_B> from_b(operands.b + corner.b, lines_b);
    const Staged<Addend, HAS_ADDEND> from_addend(operands.addend + corner.addend, lines_addend);
    commit_copies();
    await_copies<0>();
    __syncthreads();

    const bool continues = not_first & rows.axis_bit, goes_on = not_last & rows.axis_bit;
    const int begin = goes_on ? 0 : rows.overlap, end = goes_on ? rows.handover : rows.length;
    const int begin_mask = continues ? rows.seam - 1 : 0, end_mask = goes_on ? rows.seam - 1 : 0;
    const auto find_row = [&](int index) {
        Row row = {};
        bool owned = true;
#pragma unroll
        for (int i = 0; i < ROWS; ++i) {
            const RowMode& mode = rows.modes[i];
            const int step = i + 1 < ROWS ? mode.extent.divide(index) : index;
            row.origin = row.origin + mode.steps * step;
            owned &= step >= (not_last & mode.axis_bit ? 0 : int(mode.overlap));
        }
        row.to = operands.out + (corner.out + row.origin.out);
        const int phase = misalignment<256>(row.to);
        row.begin = begin + (-(phase + begin) & begin_mask);
        row.end = owned ? end + (-(phase + end) & end_mask) : 0;
        return row;
    };
    const auto element = [&](const Row& row, int column) {
        Offsets at = row.origin;
#pragma unroll
        for (int i = 0; i < COLUMNS; ++i)
            at = at + rows.columns[i].weights * (i == 0 ? column : rows.columns[i].period.quotient(column));
        return evaluate(operands, from_a[at.a], from_b[at.b], from_addend[at.addend]);
    };
    const auto first_whole = [](const Row& row) {
        return row.begin + (-misalignment<CHUNK>(row.to + row.begin) & (CHUNK - 1));
    };

    for (int index = threadIdx.x; index < int(rows.count * rows.chunks.by); index += THREADS) {
        int which = index;
        const int chunk = rows.chunks.divide(which);
        const Row row = find_row(which);
        const int start = first_whole(row) + chunk * CHUNK;
        if (start + CHUNK > row.end)
            continue;
        Vector<Out, CHUNK> results;
#pragma unroll
        for (int e = 0; e < CHUNK; ++e)
            results.at[e] = element(row, start + e);
        write(row.to + start, twin, results, {0, CHUNK});
    }

    if (!rows.ragged || (begin_mask > 0 && end_mask > 0))
        return;
    for (int index = threadIdx.x; index < int(rows.count) * 2 * CHUNK; index += THREADS) {
        const Row row = find_row(index / (2 * CHUNK));
        // The first CHUNK threads take the vector before the whole ones, and the others the vector after them.
        const int whole = first_whole(row), e = index % (2 * CHUNK) - CHUNK;
        const int column = whole + e + (e < 0 || row.end < whole ? 0 : (row.end - whole) & -CHUNK);
        if (row.begin <= column && column < row.end)
            write<1>(row.to + column, twin, {element(row, column)}, {0, 1});
    }
}
