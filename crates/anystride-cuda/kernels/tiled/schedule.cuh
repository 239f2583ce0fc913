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
    Index span, start, end; // its entry in the table of groups, and that entry's bounds

    // Whether its value is 0: its group is empty, or it lies past the last.
    DEVICE bool is_void() const { return CUT != Cut::None && first_step >= end_step; }

    DEVICE Index first_term(Index step) const { return (CUT == Cut::K ? start : 0) + step * STEP_TERMS; }

    // A role's modes, up to the end of the tile's group.
    template <Cut ROLE, int RANK>
    DEVICE Modes<RANK> within(Modes<RANK> modes) const {
        modes.count = CUT == ROLE ? end : modes.count;
        return modes;
    }
};

struct Schedule {
    const Spans* table; // for each group if k is cut, and else for each row or column of tiles
    Index count;        // of tiles, over all parts of k and the whole batch
    Index down, across; // tiles along m and along n
    Index squares;      // on the side of a folded triangle
    Divisor batches, matrix_tiles;
    // A band of rows of tiles is walked column by column, so that neighbours share L2. These count its rows, those of
    // the last band, and its tiles.
    Divisor band, last_band, band_tiles;
    Index groups;            // that `ends` has
    Index steps, part_steps; // along k: in all, and in one part
    Index part_stride;       // from one part's sums to the next, in the output
    Index cluster;           // the blocks of a cluster

    // The same with the number of tiles that the groups need, which only the kernel before this one knows.
    DEVICE Schedule resolved() const {
        Schedule known = *this;
        if constexpr (CUT == Cut::M || CUT == Cut::N) {
            (CUT == Cut::M ? known.down : known.across) = table->count;
            known.matrix_tiles.by = known.down * known.across, known.count = known.matrix_tiles.by * cluster;
            known.last_band.by = (known.down - 1) % band.by + 1, known.band_tiles.by = band.by * known.across;
        }
        return known;
    }

    // The number of a tile's matrix among those of all parts.
    DEVICE Index member(const Tile& tile) const { return tile.part * batches.by + tile.batch; }

    // The operands of a tile's member, with the output of its part of split-K.
    template <int RANK>
    DEVICE Operands locate(const Operands& all, const Tile& tile, const Modes<RANK>& batch) const {
        Offsets at = batch.offsets(tile.batch);
        at.out += tile.part * part_stride;
        return member_of(all, at);
    }

    DEVICE Tile tile(Index index) const {
        // Those that `resolved` has changed lack their multipliers.
        const auto divide = [](Wrapping<Index> number, const Divisor& divisor) -> Index {
            return CUT == Cut::M || CUT == Cut::N ? number / divisor.by : divisor.quotient(number);
        };
        if constexpr (CLUSTERED)
            index = u32(index) % u32(cluster) * (matrix_tiles.by * batches.by) + u32(index) / u32(cluster);
        const Index matrix = divide(index, matrix_tiles), within = index - matrix * matrix_tiles.by;
        const Index part = batches.quotient(matrix);
        const Index top = divide(within, band_tiles) * band.by, in_band = within - top * across;
        const Divisor height = down - top > band.by ? band : last_band;
        const Index column = divide(in_band, height);
        Square place = {top + in_band - column * height.by, column};
        if constexpr (FOLDED != 0) {
            constexpr int DOWN = TILE_M < TILE_COLUMNS ? TILE_COLUMNS / TILE_M : 1,
                          ACROSS = TILE_COLUMNS < TILE_M ? TILE_M / TILE_COLUMNS : 1;
            const Square square = unfold(squares, {place.down / DOWN, place.across / ACROSS}, FOLDED);
            place = {square.down * DOWN + place.down % DOWN, square.across * ACROSS + place.across % ACROSS};
        }

        Tile tile = {part, matrix - part * batches.by, place.down * TILE_M, place.across * TILE_COLUMNS};
        Index all_steps = steps, own_steps = part_steps;
        if constexpr (CUT != Cut::None) {
            tile.span = CUT == Cut::M ? place.down : CUT == Cut::N ? place.across : tile.batch;
            const Span span = table->spans[tile.span];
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
