// The epilogue: the sums that one thread holds, and their way to the output through any modes.
//
// Constants: M_RANK and N_RANK; ROUTE; OUT_VECTOR and ADDEND_VECTOR, the number of columns that are always aligned,
// contiguous and wholly inside or outside the operand; OUT_CONTIGUOUS and ADDEND_CONTIGUOUS, whether all columns are
// adjacent, which turns their offsets into constants; ADDEND_BY_ROW, which is false for a bias; WRITTEN, which is 1 or
// -1 if only the lower or the upper triangle may be written.
#pragma once
#include "async.cuh"
#include "tiled/store.cuh"

enum class Route {
    // From registers: an instruction covers a few columns of 8 rows.
    Direct,
    // Through shared memory, to leave a row at a time.
    Staged,
    // The same for contiguous rows that start anywhere. Each lies in shared memory as misaligned as it will in the
    // output, so all but its ends leave as whole sectors; L2 takes parts of sectors several times more slowly.
    Shifted,
};

// The compiler cannot see that this never changes. If it could, it would compute every position of a patch before the
// loop over tiles, and spill them all through the multiplies.
DEVICE int fresh_lane() {
    int lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane & 31;
}

// Where a warp's patches go: the operands at one index of the batch, and the warp's first row and column.
struct Target {
    Operands operands;
    const Modes<M_RANK>& m;
    const Modes<N_RANK>& n;
    Index row, column;
    int lane = fresh_lane();

    // These may be asked about rows and columns past the end, for accesses that are then not made.
    DEVICE Offsets down_by(int down) const { return m.offsets(min(row + down, m.count - 1)); }
    DEVICE Offsets across_by(int across) const { return n.offsets(min(column + across, n.count - 1)); }
    DEVICE Out* out_at(int down, int across) const {
        Out* const start = operands.out + down_by(down).out;
        return OUT_CONTIGUOUS ? start + column + across : start + across_by(across).out;
    }
    DEVICE const Addend* addend_at(int down, int across) const {
        const Addend* const start = operands.addend + (ADDEND_BY_ROW ? down_by(down).addend : 0);
        return ADDEND_CONTIGUOUS ? start + column + across : start + across_by(across).addend;
    }
    DEVICE bool has(int down, int across) const { return down < m.count - row && across < n.count - column; }
    DEVICE bool may_write(int down, int across) const { return WRITTEN * (row + down - column - across) >= 0; }
};

// A warp's lanes stand 8 down and 4 across. Each holds runs of ROW_RUN rows and of COLUMN_RUN columns, which take
// turns with the other lanes' runs. Runs of 1 and 2 are the tensor cores' arrangement, which staging needs.
template <int ROW_COUNT, int COLUMN_COUNT, int ROW_RUN = 1, int COLUMN_RUN = 2>
struct Patch {
    static constexpr int ROWS = ROW_COUNT, COLUMNS = COLUMN_COUNT, WIDTH = 4 * COLUMNS;
    // A warp stages 8 rows of SPAN columns at a time: a power of two that divides its width, of up to 256 bytes.
    static constexpr int SECTOR = 32 / sizeof(Out), SPAN = (WIDTH & -WIDTH) < 8 * SECTOR ? WIDTH & -WIDTH : 8 * SECTOR;
    // The padding puts a store's 8 rows in different banks, and gives a shifted row room.
    static constexpr int PITCH = SPAN + (ROUTE == Route::Shifted ? SECTOR : 8 < SECTOR / 2 ? SECTOR / 2 : 8);
    static constexpr int STAGE_ELEMENTS = ROUTE == Route::Direct ? 0 : 8 * PITCH;

    Sum sums[ROWS][COLUMNS];

    static DEVICE int row(int lane, int i) { return (lane >> 2) * ROW_RUN + (i / ROW_RUN * 8 * ROW_RUN + i % ROW_RUN); }
    static DEVICE int column(int lane, int j) {
        return (lane & 3) * COLUMN_RUN + (j / COLUMN_RUN * 4 * COLUMN_RUN + j % COLUMN_RUN);
    }

    // Asks L2 for the warp's part of the addend, which is otherwise first read when nothing can hide the wait.
    static DEVICE void prefetch_addend(const Target& to) {
        constexpr int LINE = 128 / sizeof(Addend);
        for (int i = 0; HAS_ADDEND && ADDEND_CONTIGUOUS && i < ROWS; ++i) {
            for (int across = to.lane % 4 * LINE; across < WIDTH; across += 4 * LINE)
                if (to.has(row(to.lane, i), across))
                    prefetch_line(to.addend_at(row(to.lane, i), across));
        }
    }

    // Comes before any store, so that the loads of an addend that may be the output need not wait for stores.
    DEVICE void apply_formula(const Target& to) {
        constexpr int RUN = ADDEND_VECTOR < COLUMN_RUN ? ADDEND_VECTOR : COLUMN_RUN;
#pragma unroll
        for (int j = 0; j < COLUMNS; j += RUN) {
            Vector<Addend, RUN> addends = {};
#pragma unroll
            for (int i = 0; i < ROWS; ++i) {
                if (HAS_ADDEND && (ADDEND_BY_ROW || i == 0) && to.has(0, column(to.lane, j)))
                    addends = *reinterpret_cast<const Vector<Addend, RUN>*>(
                        to.addend_at(row(to.lane, i), column(to.lane, j)));
#pragma unroll
                for (int r = 0; r < RUN; ++r)
                    sums[i][j + r] = to.operands.formula(sums[i][j + r], addends.at[r]);
            }
        }
        // The clobber also keeps the stores below after these loads.
        asm volatile("" ::: "memory");
    }

    // Stores from registers, RUN columns at once, those sums for which `wanted(i, j)` holds.
    template <int RUN, class Wanted>
    DEVICE void store_where(const Target& to, Wanted wanted) const {
#pragma unroll
        for (int j = 0; j < COLUMNS; j += RUN) {
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                store_if(to.has(row(to.lane, i), column(to.lane, j)) &
                             to.may_write(row(to.lane, i), column(to.lane, j)) & wanted(i, j),
                         to.out_at(row(to.lane, i), column(to.lane, j)), narrow_run<RUN>(&sums[i][j]));
        }
    }

    // `stages` has STAGE_ELEMENTS for each warp of the block.
    DEVICE void store(const Target& to, Out* stages) const {
        if constexpr (WRITTEN != 0) {
            if (!to.may_write(0, WIDTH - 1) || !to.may_write(8 * ROWS - 1, 0))
                return store_where<1>(to, [](int, int) { return true; });
        }
        if constexpr (ROUTE == Route::Direct || ROW_RUN != 1 || COLUMN_RUN != 2) {
            store_where<(OUT_VECTOR < COLUMN_RUN ? OUT_VECTOR : COLUMN_RUN)>(to, [](int, int) { return true; });
        } else {
            Out* const stage = stages + threadIdx.x / 32 * STAGE_ELEMENTS;
#pragma unroll
            for (int i = 0; i < ROWS; ++i) {
#pragma unroll
                for (int left = 0; left < WIDTH; left += SPAN) {
                    stage_rows(to, stage, i, left);
                    __syncwarp();
                    if constexpr (ROUTE == Route::Shifted)
                        send_shifted(to, stage, 8 * i, left);
                    else
                        send(to, stage, 8 * i, left);
                    __syncwarp();
                }
            }
        }
    }

  private:
    static DEVICE int shift_of(const Out* place) { return u32(u64(place)) / sizeof(Out) % SECTOR; }

    DEVICE void stage_rows(const Target& to, Out* stage, int i, int left) const {
        constexpr int RUN = ROUTE == Route::Shifted ? 1 : 2;
        const int shift = ROUTE == Route::Shifted ? shift_of(to.out_at(row(to.lane, i), left)) : 0;
#pragma unroll
        for (int j = 0; j < SPAN / 4; j += RUN)
            *reinterpret_cast<Vector<Out, RUN>*>(stage + row(to.lane, 0) * PITCH + shift + column(to.lane, j)) =
                narrow_run<RUN>(&sums[i][left / 4 + j]);
    }

    static DEVICE void send(const Target& to, const Out* stage, int top, int left) {
        constexpr int VECTOR = OUT_VECTOR < SPAN / 4 ? OUT_VECTOR : SPAN / 4, PIECES = SPAN / VECTOR;
        Vector<Out, VECTOR> pieces[PIECES / 4];
        const auto down = [&](int turn) {
            return PIECES >= 32 ? turn * 32 / PIECES : turn * 32 / PIECES + to.lane / PIECES;
        };
        const auto across = [&](int turn) { return (turn * 32 % PIECES + to.lane % PIECES) * VECTOR; };
#pragma unroll
        for (int turn = 0; turn < PIECES / 4; ++turn)
            pieces[turn] = *reinterpret_cast<const Vector<Out, VECTOR>*>(stage + down(turn) * PITCH + across(turn));
#pragma unroll
        for (int turn = 0; turn < PIECES / 4; ++turn)
            store_if(to.has(top + down(turn), left + across(turn)), to.out_at(top + down(turn), left + across(turn)),
                     pieces[turn]);
    }

    // Positions count from the sector in which a row starts. Eight lanes share a row.
    static DEVICE void send_shifted(const Target& to, const Out* stage, int top, int left) {
        constexpr int VECTOR = SECTOR / 2;
        const int lane = to.lane % 8;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const int down = 4 * half + to.lane / 8;
            Out* const first = to.out_at(top + down, left);
            const int start = shift_of(first);
            const int end = to.has(top + down, left) ? start + int(min(Index(SPAN), to.n.count - to.column - left)) : 0;
            const int body_start = start ? SECTOR : 0, body_end = max(end / SECTOR * SECTOR, body_start);
            Out* const places = first - start;
            const Out* const line = stage + down * PITCH;
#pragma unroll
            for (int at = 0; at < SPAN; at += 8 * VECTOR) {
                const int position = body_start + (at + lane * VECTOR) % SPAN;
                store_if(at + lane * VECTOR < body_end - body_start, places + position,
                         *reinterpret_cast<const Vector<Out, VECTOR>*>(line + position));
            }
#pragma unroll
            for (int at = 0; at < SECTOR; at += 8) {
                const int head = at + lane, tail = min(body_end + at + lane, PITCH - 1);
                store_if(head >= start && head < min(body_start, end), places + head, Vector<Out, 1>{{line[head]}});
                store_if(body_end + at + lane < end, places + tail, Vector<Out, 1>{{line[tail]}});
            }
        }
    }
};
