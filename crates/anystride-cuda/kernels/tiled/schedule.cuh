// How a contraction is cut into tiles, and in which order they are taken.
//
// Constants: CLUSTERED, whether the parts of split-K are the blocks of a cluster, each with one tile.
#pragma once
#include "modes.cuh"

// A tile of one matrix of the batch, and the steps along k that are summed into it.
struct Tile {
    Index part, batch, down, across, first_step, end_step;
};

struct Schedule {
    Index count;             // of tiles, over all parts of k and the whole batch
    Index down, across;      // tiles along m and along n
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
        return {Index(part), Index(matrix - part * batches),     Index(top + in_band - column * height), Index(column),
                first_step,  min(steps, first_step + part_steps)};
    }
};
