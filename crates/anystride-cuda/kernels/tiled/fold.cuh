// A triangle of squares, folded into a rectangle so that blocks can be numbered over it with none to spare.
#pragma once
#include "modes.cuh"

struct Square {
    Index down, across;
};

// The rectangle for a side of `squares` has (squares + 1) / 2 rows of (squares | 1). Each is one of the triangle's long
// rows, then a short one backwards. `sign` is 1 for the lower triangle, and -1 for the upper.
DEVICE Square unfold(Index squares, Square folded, int sign) {
    const Index width = squares | 1, row = squares / 2 + folded.down;
    const Square lower =
        folded.across <= row ? Square{row, folded.across} : Square{width - row - 2, width - 1 - folded.across};
    return sign > 0 ? lower : Square{lower.across, lower.down};
}
