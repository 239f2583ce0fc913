//! Bank conflicts in shared memory.

use crate::gpu::{BANK_ROW, WARP};

/// The cycles that shared memory takes when each lane accesses `bytes` at its address.
///
/// Wide accesses go by the half or quarter of a warp, or by twice that where neighbouring lanes share an address.
pub fn cycles(addresses: &[usize; WARP], bytes: usize) -> usize {
    let unit = bytes.max(4);
    let paired = [1, 2].iter().any(|bit| (0..WARP).all(|lane| addresses[lane] == addresses[lane ^ bit]));
    let together = (BANK_ROW / unit) << usize::from(paired);
    let mut units = addresses.map(|address| address >> unit.trailing_zeros());
    let group_cycles = |group: &mut [usize]| {
        group.sort_unstable();
        let mut loads = [0; WARP];
        group.chunk_by(|x, y| x == y).for_each(|same| loads[same[0] & (BANK_ROW / unit - 1)] += 1);
        loads.into_iter().max().unwrap_or(0)
    };
    units.chunks_mut(together).map(group_cycles).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strided(stride: usize, bytes: usize) -> usize {
        cycles(&std::array::from_fn(|lane| lane * stride), bytes)
    }

    #[test]
    fn lanes_conflict_only_on_different_words_of_one_bank() {
        assert_eq!([0, 2, 4, 8, 36, 128].map(|stride| strided(stride, 2)), [1, 1, 1, 2, 1, 32]);
    }

    #[test]
    fn a_wide_access_takes_a_cycle_for_each_row() {
        assert_eq!([0, 16, 32, 48].map(|stride| strided(stride, 16)), [2, 4, 8, 4]);
    }
}
