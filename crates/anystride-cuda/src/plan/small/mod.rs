//! The `small` plan: many tiny products, or a tall matrix times a tiny one, staged through shared memory.
//!
//! One kernel serves, with the tile's extents and its layout in shared memory compiled in. The planner picks them by
//! a model of the multiprocessor's resources.

mod design;
mod image;
mod search;
mod shape;
#[cfg(test)]
mod tests;
mod work;

use self::design::Design;
use self::image::list;
use self::shape::{INNER_BATCH, K, M, N, OUTER_BATCH, OUTER_K, Shape};
use self::work::Work;
use super::{Choice, Composer, Offer, Task, fastest};
use crate::arguments::{Each, fields};
use crate::gpu::Gpu;
use crate::program::Launch;
use crate::tuning::small::Candidates;
use crate::tuning::{STEP_TIME, small as tuning};

pub const NAME: &str = "small";

struct Small {
    /// The position among [`Shape::all`].
    shape: usize,
    work: Work,
    candidates: &'static Candidates,
}

/// Applies, without scratch, to a product with a short k of one or two modes, and a short m or n.
pub fn offer(task: &Task, gpu: &Gpu, _room: usize) -> Option<Offer> {
    let shortfall = (tuning::WORTH_COMPILING - gpu.memory_time(task.bytes())).max(0.0);
    let candidates = if shortfall > 0.0 { &tuning::QUICK } else { &tuning::THOROUGH };
    let (choice, time) = fastest(Shape::all(task).iter().enumerate().filter_map(|(position, shape)| {
        let (Design { work, .. }, time) = search::best(shape, gpu, candidates)?;
        Some((Small { shape: position, work, candidates }, time))
    }))?;
    Some(Offer::new(NAME, STEP_TIME + time + shortfall, 0, choice))
}

impl Choice for Small {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let Work { tile, tensor, threads, share, .. } = self.work;
        let shape = Shape::all(task).into_iter().nth(self.shape).filter(|shape| shape.takes(&tile))?;
        let design = search::design(&shape, to.gpu, self.candidates, self.work)?;
        let ([k, n, m, ..], products) = (tile.extents, tile.extents[INNER_BATCH] * tile.extents[OUTER_BATCH]);
        let k = k * tile.extents[OUTER_K];
        let (rows, columns, worker) = (share[M], share[N], if tensor { "warp on tensor cores" } else { "thread" });
        to.note(format_args!("{products} of {m}×{n}×{k} a block of {threads} threads, {rows}×{columns} a {worker}"));
        to.launch(launch(&shape, to.gpu, &design))
    }
}

fn launch(shape: &Shape, gpu: &Gpu, design: &Design) -> Option<Launch> {
    let (task, work, tile) = (&shape.task, &design.work, &design.work.tile);
    let (grid, arrangement) = (shape.grid(tile), design.arrangement(shape));
    let images = [0, 1, 2, 3].map(|i| design.images[i].constant(arrangement.starts[i], design.accesses[i].vector));
    let (depth, strides) = (shape.axes[K].extent, fields! { of: Each(shape.axes.map(|mode| mode.strides())) });
    let (extent, depths) = (shape.axes[tile.cut].extent, (depth / tile.extents[K]) as u32);
    task.kernel("small/small.cu", 1)
        .with("GRID_RANK", grid.len())
        .with("TILE_EXTENTS", list(&[list(&tile.extents)]))
        .with("CUT", tile.cut)
        .with("IMAGE_LAYOUTS", list(&images))
        .with("STAGES", shape.stages(tile))
        .with("STAGE_BYTES", arrangement.stage)
        .with("LAST_DEPTH", depth % tile.extents[K])
        .with("THREADS", work.threads)
        .with("BLOCKS", design.resident(shape, gpu))
        .with("TENSOR", work.tensor)
        .with("ROUNDS", work.rounds)
        .with("SHARE_M", work.share[M])
        .with("SHARE_N", work.share[N])
        .with("RUN_K", work.runs[K])
        .with("RUN_M", work.runs[M])
        .with("RUN_N", work.runs[N])
        .with("BATCH_FIRST", work.batch_first)
        .launch(
            [shape.blocks(tile), 1],
            work.threads,
            arrangement.total,
            fields! { operands: task, tiles: &*grid, strides, extent, depths },
        )
}
