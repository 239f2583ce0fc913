// An operand's tile in shared memory, and its way there and back.
//
// An image keeps the operand's own order of axes. Its fastest axes join into runs of adjacent elements, and each run
// lies at the same address modulo 16 as it does in global memory. So runs move in aligned 16-byte pieces, whatever
// their length and pitch. An image without runs moves by the element.
//
// Constants: TILE_EXTENTS, IMAGE_LAYOUTS, THREADS, and CUT and LAST_DEPTH of small.cu.
#pragma once
#include "async.cuh"
#include "modes.cuh"

enum Axis { K, N, M, INNER_BATCH, OUTER_BATCH, OUTER_K, AXES };
enum Role { A, B, ADDED, RESULT };

struct Extents {
    int of[AXES];
};

struct Image {
    int start;         // In bytes, from the start of a stage.
    int strides[AXES]; // In elements.
    int order[AXES];   // The `rank` axes that move the operand, fastest first.
    int rank;
    int joined;  // How many of them make up a run.
    int pieces;  // The most that a run touches.
    int count;   // The pieces of all runs.
    bool ragged; // Whether a run may start or end inside a piece.
    bool reused; // Whether the next block has the same tile.
    int vector;  // The elements that a thread reads or writes at once when it computes.
};

constexpr Extents TILE = TILE_EXTENTS;
constexpr Image IMAGES[] = IMAGE_LAYOUTS;

// Each axis's strides in global memory.
struct Strides {
    Offsets of[AXES];

    template <Role ROLE>
    DEVICE Index along(int axis) const {
        return ROLE == A ? of[axis].a : ROLE == B ? of[axis].b : ROLE == ADDED ? of[axis].addend : of[axis].out;
    }
};

// How many elements into its image the tile that starts at `origin` lies.
template <Role ROLE, class T>
DEVICE int shift(const T* origin) {
    constexpr bool RAGGED = IMAGES[ROLE].ragged;
    return RAGGED ? u32(u64(origin)) % 16 / sizeof(T) : 0;
}

// The place in shared memory of the element at `origin`.
template <Role ROLE, class T>
DEVICE T* image_of(u8* stage, const T* origin) {
    constexpr int START = IMAGES[ROLE].start;
    return reinterpret_cast<T*>(stage + START) + shift<ROLE>(origin);
}

// Where a run starts, in global and in shared memory, and whether it belongs to the valid part of its tile.
struct Run {
    Index offset;
    int place;
    bool inside;
};

// The index'th run, counted over the axes from POSITION on.
template <Role ROLE, int POSITION>
DEVICE Run run_at(u32 index, const Strides& strides, const Extents& valid) {
    if constexpr (POSITION == IMAGES[ROLE].rank) {
        return {0, 0, true};
    } else {
        constexpr int AXIS = IMAGES[ROLE].order[POSITION], EXTENT = TILE.of[AXIS], STRIDE = IMAGES[ROLE].strides[AXIS];
        constexpr bool LAST = POSITION + 1 == IMAGES[ROLE].rank, WHOLE = AXIS != CUT && (AXIS != K || LAST_DEPTH == 0);
        const int at = LAST ? index : index % EXTENT;
        const Run rest = run_at<ROLE, POSITION + 1>(index / EXTENT, strides, valid);
        return {rest.offset + at * strides.along<ROLE>(AXIS), rest.place + at * STRIDE,
                rest.inside && (WHOLE || at < valid.of[AXIS])};
    }
}

// Shares the pieces of a tile's `valid` part among the threads. `visit` gets a piece's offsets in global and in shared
// memory, and the bounds of its run as seen from the piece.
template <Role ROLE, class T, class Visit>
DEVICE void for_each_piece(const T* origin, const Strides& strides, const Extents& valid, Visit visit) {
    constexpr int JOINED = IMAGES[ROLE].joined, PIECES = IMAGES[ROLE].pieces, COUNT = IMAGES[ROLE].count;
    constexpr int LAST = IMAGES[ROLE].order[JOINED ? JOINED - 1 : 0], PITCH = IMAGES[ROLE].strides[LAST];
    constexpr int PIECE = JOINED ? 16 / sizeof(T) : 1, UNROLL = COUNT <= 16 * THREADS ? 16 : 8;
    // Spelt out for the compiler, so that a thread's pieces lie at constant steps where they can.
    constexpr bool EVEN = THREADS % PIECES == 0 || PIECES % THREADS == 0;
    const int length = JOINED ? PITCH * valid.of[LAST] : 1;
#pragma unroll UNROLL
    for (u32 first = 0; first < COUNT; first += THREADS) {
        const u32 index = first + threadIdx.x;
        const u32 number = COUNT == PIECES ? 0 : EVEN ? first / PIECES + threadIdx.x / PIECES : index / PIECES;
        const Run run = run_at<ROLE, JOINED>(number, strides, valid);
        int along = (COUNT == PIECES ? index : EVEN ? first % PIECES + threadIdx.x % PIECES : index % PIECES) * PIECE;
        if constexpr (IMAGES[ROLE].ragged)
            along -= u32(run.place + shift<ROLE>(origin)) % PIECE;
        if (index < COUNT && run.inside && along < length)
            visit(run.offset + along, run.place + along, -along, length - along);
    }
}

// Starts to copy a piece through the L1 cache. If every block asked the L2 cache for the same few lines, they would
// queue.
DEVICE void copy_cached(u32 to, const void* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

// Starts to fill an image. A piece may bring bytes from beside its run, which nothing uses.
template <Role ROLE, class T>
DEVICE void load_image(u8* stage, const T* origin, const Strides& strides, const Extents& valid) {
    constexpr int BYTES = IMAGES[ROLE].joined ? 16 : sizeof(T);
    T* image = image_of<ROLE>(stage, origin);
    for_each_piece<ROLE>(origin, strides, valid, [&](Index offset, int place, int, int) {
        if constexpr (BYTES == 16 && IMAGES[ROLE].reused)
            copy_cached(shared_address(image + place), origin + offset);
        else if constexpr (BYTES >= 4)
            copy_async<BYTES>(shared_address(image + place), origin + offset);
        else
            image[place] = origin[offset];
    });
}

// Writes the result's image out, and nothing beside its elements.
template <class T>
DEVICE void store_image(u8* stage, T* origin, const Strides& strides, const Extents& valid) {
    constexpr bool RUNS = IMAGES[RESULT].joined > 0, RAGGED = IMAGES[RESULT].ragged;
    constexpr int PIECE = 16 / sizeof(T);
    const T* image = image_of<RESULT>(stage, origin);
    for_each_piece<RESULT>(origin, strides, valid, [&](Index offset, int place, int begin, int end) {
        if constexpr (!RUNS) {
            origin[offset] = image[place];
        } else if (!RAGGED || (begin <= 0 && end >= PIECE)) {
            *reinterpret_cast<uint4*>(origin + offset) = *reinterpret_cast<const uint4*>(image + place);
        } else {
#pragma unroll 1
            for (int i = max(begin, 0); i < min(end, PIECE); ++i)
                origin[offset + i] = image[place + i];
        }
    });
}

// The element at a constant offset from `base`, which is aligned to LENGTH elements. It reads the whole vector that
// holds the element, so the compiler makes one load of the reads of neighbours.
template <int LENGTH, class T>
DEVICE T read(const T* base, int offset) {
    if constexpr (LENGTH == 1 || LENGTH * sizeof(T) < 4) {
        return base[offset];
    } else if constexpr (sizeof(T) >= 4) {
        const Vector<T, LENGTH> vector = reinterpret_cast<const Vector<T, LENGTH>*>(base)[offset / LENGTH];
        return vector.at[offset % LENGTH];
    } else {
        constexpr int PACK = 4 / sizeof(T);
        const u32 word = read<LENGTH / PACK>(reinterpret_cast<const u32*>(base), offset / PACK);
        const u32 bits = word >> (offset % PACK * 8 * sizeof(T));
        if constexpr (is_half<T>)
            return {u16(bits)};
        else
            return T(bits);
    }
}
