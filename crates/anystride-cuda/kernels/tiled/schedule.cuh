// How a contraction is cut into tiles, and in which order they are taken.
//
// Constants: CLUSTERED, whether the parts of split-K are the blocks of a cluster, each with one tile; FOLDED, which
// unless it is 0 is the sign of the only triangle that the tiles cover, in squares of the longer of TILE_M and TILE_N.
#pragma once
#include "tiled/fold.cuh"

// A tile of one matrix of the batch, and the steps along k that are summed into it.
struct Tile {
    Index part, batch, down, across, first_step, end_step;
};

struct Schedule {
    Index count;             // of tiles, over all parts of k and the whole batch
    Index down, across;      // tiles along m and along n
    Index squares;           // on the side of a folded triangle
    Index batches, band;     // a band of rows of tiles is walked column by column, so that neighbours share L2
    Index steps, part_steps; // along k: in all, and in one part
    Index part_stride;       // from one part's sums to the next, in the output
    Index cluster;           // the blocks of a cluster

    // Where a tile's matrix lies in each operand, and its part of split-K in the output.
    template <int RANK>
    DEVICE Offsets origin(const Tile& tile, const Modes<RANK>& batch) const {
        Offsets at = batch.offsets(tile.batch);
        at.out += tile.part * part_stride;
        return at;
    }

    DEVICE Tile tile(Index index) const {
        using Unsigned = Wrapping<Index>;
        if constexpr (CLUSTERED)
            index = u32(index) % u32(cluster) * (down * across * batches) + u32(index) / u32(cluster);
        const Unsigned matrix = Unsigned(index) / Unsigned(down * across), within = index - matrix * down * across;
        const Unsigned part = matrix / Unsigned(batches);
        const Unsigned top = within / Unsigned(band * across) * band, in_band = within - top * across;
        const Unsigned height = min(band, down - Index(top)), column = in_band / height;
        const Index first_step = part * part_steps;
        Square place = {Index(top + in_band - column * height), Index(column)};
        if constexpr (FOLDED != 0) {
            constexpr int DOWN = TILE_M < TILE_N ? TILE_N / TILE_M : 1, ACROSS = TILE_N < TILE_M ? TILE_M / TILE_N : 1;
            const Square square = unfold(squares, {place.down / DOWN, place.across / ACROSS}, FOLDED);
            place = {square.down * DOWN + place.down % DOWN, square.across * ACROSS + place.across % ACROSS};
        }
        return {Index(part), Index(matrix - part * batches),     place.down, place.across,
                first_step,  min(steps, first_step + part_steps)};
    }
};
