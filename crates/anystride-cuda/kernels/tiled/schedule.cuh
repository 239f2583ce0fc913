// How a contraction is cut into tiles, and in which order they are taken.
//
// Constants: those of the headers; TILE_M, TILE_COLUMNS and STEP_TERMS, in elements; CLUSTERED, whether the parts of
// split-K are the blocks of a cluster, each with one tile; FOLDED, which unless it is 0 is the sign of the only
// triangle that the tiles cover, in squares of the longer of TILE_M and TILE_COLUMNS.
#pragma once
#include "groups/span.cuh"
#include "tiled/fold.cuh"

// A tile of one member of the batch, and the steps along k that are summed into it.
struct Tile {
    Index part, batch, row, column, first_step, end_step;
    Index start, end; // of its group, along the role that is cut

    DEVICE Index first_term(Index step) const { return (CUT == Cut::K ? start : 0) + step * STEP_TERMS; }

    // A role's modes, up to the end of the tile's group.
    template <Cut ROLE, int RANK>
    DEVICE Modes<RANK> within(Modes<RANK> modes) const {
        modes.count = CUT == ROLE ? end : modes.count;
        return modes;
    }
};

struct Schedule {
    const Spans* table;      // for each group if k is cut, and else for each row or column of tiles
    Index count;             // of tiles, over all parts of k and the whole batch
    Index down, across;      // tiles along m and along n
    Index squares;           // on the side of a folded triangle
    Index batches, band;     // a band of rows of tiles is walked column by column, so that neighbours share L2
    Index groups;            // that `ends` has
    Index steps, part_steps; // along k: in all, and in one part
    Index part_stride;       // from one part's sums to the next, in the output
    Index cluster;           // the blocks of a cluster

    // The same with the number of tiles that the groups need, which only the kernel before this one knows.
    DEVICE Schedule resolved() const {
        Schedule known = *this;
        if constexpr (CUT == Cut::M || CUT == Cut::N) {
            (CUT == Cut::M ? known.down : known.across) = table->count;
            known.count = known.down * known.across * cluster;
        }
        return known;
    }

    // The operands of a tile's member, with the output of its part of split-K.
    template <int RANK>
    DEVICE Operands locate(const Operands& all, const Tile& tile, const Modes<RANK>& batch) const {
        Offsets at = batch.offsets(tile.batch);
        at.out += tile.part * part_stride;
        return member_of(all, at);
    }

    DEVICE Tile tile(Index index) const {
        using Unsigned = Wrapping<Index>;
        if constexpr (CLUSTERED)
            index = u32(index) % u32(cluster) * (down * across * batches) + u32(index) / u32(cluster);
        const Unsigned matrix = Unsigned(index) / Unsigned(down * across), within = index - matrix * down * across;
        const Unsigned part = matrix / Unsigned(batches);
        const Unsigned top = within / Unsigned(band * across) * band, in_band = within - top * across;
        const Unsigned height = min(band, down - Index(top)), column = in_band / height;
        Square place = {Index(top + in_band - column * height), Index(column)};
        if constexpr (FOLDED != 0) {
            constexpr int DOWN = TILE_M < TILE_COLUMNS ? TILE_COLUMNS / TILE_M : 1,
                          ACROSS = TILE_COLUMNS < TILE_M ? TILE_M / TILE_COLUMNS : 1;
            const Square square = unfold(squares, {place.down / DOWN, place.across / ACROSS}, FOLDED);
            place = {square.down * DOWN + place.down % DOWN, square.across * ACROSS + place.across % ACROSS};
        }

        Tile tile = {Index(part), Index(matrix - part * batches), place.down * TILE_M, place.across * TILE_COLUMNS};
        Index all_steps = steps, own_steps = part_steps;
        if constexpr (CUT != Cut::None) {
            const Span span = table->spans[CUT == Cut::M ? place.down : CUT == Cut::N ? place.across : tile.batch];
            tile.start = span.start, tile.end = span.end;
            if constexpr (CUT == Cut::K) {
                all_steps = (span.end - span.start + STEP_TERMS - 1) / STEP_TERMS;
                own_steps = CLUSTERED ? (all_steps + cluster - 1) / cluster : all_steps;
            } else {
                (CUT == Cut::M ? tile.row : tile.column) = span.start;
                tile.batch = span.group < groups ? span.group : 0;
                all_steps = span.group < groups ? steps : 0;
            }
        }
        tile.first_step = part * own_steps, tile.end_step = min(all_steps, tile.first_step + own_steps);
        return tile;
    }
};
