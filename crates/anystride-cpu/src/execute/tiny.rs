//! The small plan for many short sums: each kernel call runs along a piece of one mode.

use anystride_core::{Mode, Result, count};

use super::buffer::Buffers;
use super::job::{Job, offsets};
use crate::kernels::tiny;
use crate::plan::first;

pub fn run(job: &Job) -> Result<()> {
    let (nest, most, [batch, _, n, k]) = (job.nest, job.plan.rows, job.sizes);
    let (along, inner) = (first(&nest.m), nest.m.get(1..).unwrap_or_default());
    let (kernel, pieces) = (tiny(nest.formula.input(), k, n), along.extent.div_ceil(most));
    job.spread(batch * pieces, Buffers::default(), |tasks, _| {
        for task in tasks {
            let (start, outer) = (task % pieces * most, offsets(&nest.batch, task / pieces));
            let piece = Mode { extent: most.min(along.extent - start), ..*along };
            // The faster modes share the piece's cache lines.
            for within in (0..count(inner)).map(|index| offsets(inner, index)) {
                let base = std::array::from_fn(|i| outer[i] + within[i] + start as isize * along.strides()[i]);
                // SAFETY: these rows are this task's (job invariant 2), and the plan found the nest tiny (1).
                unsafe { kernel(nest, &piece, &job.operands_at(base)) }
            }
        }
    })
}
