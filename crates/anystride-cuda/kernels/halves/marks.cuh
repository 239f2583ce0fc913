// Which sums the guard left unwritten. A cell is 16 rows by 32 columns, and holds 16 bits for each lane of the warp
// that computed it, in the order of the lane's `Patch`.
#pragma once
#include "tiled/schedule.cuh"

// The cells of a tile's matrix. A group may start anywhere, so each span has cells of its own.
struct Marks {
    u16* lanes;
    Index matrix, top, left;
    Index down, across; // cells

    DEVICE Marks(u16* lanes, const Schedule& schedule, const Tile& tile, Index m, Index n)
        : lanes(lanes), matrix(CUT == Cut::None ? schedule.member(tile) : tile.span), top(CUT == Cut::M ? tile.row : 0),
          left(CUT == Cut::N ? tile.column : 0), down(((CUT == Cut::M ? TILE_M : m) + 15) / 16),
          across(((CUT == Cut::N ? TILE_COLUMNS : n) + 31) / 32) {}

    DEVICE u16* cell(Index row, Index column) const {
        return lanes + ((i64(matrix) * down + (row - top) / 16) * across + (column - left) / 32) * 32;
    }
    DEVICE bool covers(Index row, Index column) const {
        return (row - top) / 16 < down && (column - left) / 32 < across;
    }
    static DEVICE int lane(int row, int column) { return row % 8 * 4 + column % 8 / 2; }
    static DEVICE int bit(int row, int column) { return row % 16 / 8 * 8 + column % 32 / 8 * 2 + column % 2; }
    static DEVICE int row(int lane, int bit) { return bit / 8 * 8 + lane / 4; }
    static DEVICE int column(int lane, int bit) { return bit % 8 / 2 * 8 + lane % 4 * 2 + bit % 2; }
};
