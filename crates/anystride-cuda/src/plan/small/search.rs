//! The search for the fastest design: first tilings, as if banks never conflicted, then the details of the best few.

use anystride_core::{Operand, PerOperand, Storage};

use super::design::Design;
use super::image::{Image, alignment};
use super::shape::{AXES, K, M, N, PerAxis, Shape};
use super::work::Work;
use crate::gpu::{BANK_ROW, Gpu, VECTOR, WARP};
use crate::plan::fastest;
use crate::tuning::small::{self as tuning, Candidates};

/// The design with the least estimated time, and that time.
pub fn best(shape: &Shape, gpu: &Gpu, candidates: &Candidates) -> Option<(Design, f64)> {
    let timed = |design: Design| design.time(shape, gpu).map(|time| (design, time));
    let best_tiling = |(tensor, share)| {
        fastest(tilings(shape, candidates, tensor, share).into_iter().filter_map(|work| timed(rough(shape, work))))
    };
    let mut finalists: Vec<_> = shares(shape, gpu, candidates).into_iter().filter_map(best_tiling).collect();
    finalists.sort_by(|(_, one), (_, other)| one.total_cmp(other));
    finalists.truncate(candidates.finalists);
    let mut best: Option<(Design, f64)> = None;
    for (design, hope) in &finalists {
        if best.as_ref().is_none_or(|(_, time)| hope * tuning::LEAST_GAIN < *time) {
            best = fastest(refinements(shape, candidates, design.work).into_iter().filter_map(timed).chain(best));
        }
    }
    best.or_else(|| finalists.into_iter().next())
}

/// The design for a division of the work. Padding may outgrow shared memory, and then the dense images serve.
pub fn design(shape: &Shape, gpu: &Gpu, candidates: &Candidates, work: Work) -> Option<Design> {
    let choices = Operand::ALL.map(|operand| Image::choices(shape, &work.tile, operand, candidates.paddings));
    [with_best_images(work, &choices), rough(shape, work)].into_iter().find(|design| design.resident(shape, gpu) > 0)
}

/// The shares worth trying, each with whether it is for the tensor cores.
fn shares(shape: &Shape, gpu: &Gpu, candidates: &Candidates) -> Vec<(bool, PerAxis)> {
    let has_tensor = shape.task.exact_tensor_rate(gpu).is_some();
    let mut shares = Vec::new();
    for tensor in [false, true].into_iter().filter(|&tensor| has_tensor || !tensor) {
        // The least size that needs no more shares than `most` does.
        let fitted = |axis: usize, most: usize| {
            let (extent, instruction) = (shape.axes[axis].extent, if axis == M { 16 } else { 8 });
            extent.div_ceil(extent.div_ceil(most)).next_multiple_of(if tensor { instruction } else { 1 })
        };
        let sizes = if tensor { candidates.tensor_shares } else { candidates.plain_shares };
        for &rows in sizes {
            shares.extend(sizes.iter().map(|&columns| (tensor, [1, fitted(N, columns), fitted(M, rows), 1, 1, 1])));
        }
    }
    shares.sort_unstable();
    shares.dedup();
    shares
}

/// The ways to fill a block with shares of one size.
fn tilings(shape: &Shape, candidates: &Candidates, tensor: bool, share: PerAxis) -> Vec<Work> {
    let formula = &shape.task.problem.formula;
    let worker = if tensor { WARP } else { 1 };
    let registers = share[M] * share[N] / worker * formula.accumulator().bytes() / 4;
    let (whole, parts) = (shape.axes[K].extent, shape.task.reals());
    let rings = candidates.depths.iter().map(|depth| depth / parts).filter(|_| whole * parts > tuning::MOST_EXTENT);
    let depths = rings.chain((whole <= tuning::MOST_EXTENT).then_some(whole));
    let mut tilings = Vec::new();
    for depth in depths {
        for &threads in candidates.threads {
            for &rounds in candidates.rounds.iter().filter(|&rounds| rounds * registers <= tuning::MOST_SUM_REGISTERS) {
                let workers = threads / worker;
                let rooms = std::iter::successors(Some(workers * rounds), |&room| (room > 1).then_some(room / 2));
                let mut tiles = rooms.map_while(|room| shape.tile(share, depth, room));
                let Some(tile) = tiles.find(|tile| shape.dense_bytes(tile) <= tuning::MOST_TILE_BYTES) else {
                    continue;
                };
                let mut work = Work { tile, tensor, share, threads, rounds, runs: [1; AXES], batch_first: false };
                work.rounds = work.all_shares().div_ceil(workers);
                work.runs = if tensor {
                    [(4 / formula.input().bytes()).max(1), 2, 1, 1, 1, 1]
                } else {
                    std::array::from_fn(
                        |axis| if work.shares(axis) > 1 { alignment([share[axis]]) } else { share[axis] },
                    )
                };
                tilings.push(work);
            }
        }
    }
    tilings
}

fn rough(shape: &Shape, work: Work) -> Design {
    let images = Operand::ALL.map(|operand| Image::dense(shape, &work.tile, operand));
    let accesses = Operand::ALL.map(|operand| work.access(operand, &images[operand as usize], None));
    Design { work, images, accesses }
}

/// A tiling with each choice of runs and of the workers' order, and the images that suit it best.
fn refinements(shape: &Shape, candidates: &Candidates, work: Work) -> Vec<Design> {
    let choices = Operand::ALL.map(|operand| Image::choices(shape, &work.tile, operand, candidates.paddings));
    let width = shape.task.width(Operand::A);
    let allowed = |axis: usize, run: usize| match (axis, work.tensor) {
        (K, true) => run * width <= VECTOR,
        (N, true) => run > 1 && work.held(N).is_multiple_of(run),
        (_, true) => work.held(M).is_multiple_of(run),
        (_, false) => axis != K && work.shares(axis) > 1 && work.share[axis].is_multiple_of(run),
    };
    let mut works = vec![work];
    for axis in [K, N, M] {
        let runs = candidates.runs.iter().filter(|&&run| run != work.runs[axis] && allowed(axis, run));
        let with_run = |mut work: Work, run| {
            work.runs[axis] = run;
            work
        };
        let more: Vec<_> = runs.flat_map(|&run| works.iter().map(move |&work| with_run(work, run))).collect();
        works.extend(more);
    }
    let parts = work.shares(M) * work.shares(N);
    if !work.tensor && parts > 1 && parts < work.all_shares() {
        works.extend(works.clone().into_iter().map(|work| Work { batch_first: true, ..work }));
    }
    works.into_iter().map(|work| with_best_images(work, &choices)).collect()
}

/// Takes the image of each operand that best trades bank conflicts against padding and short runs.
fn with_best_images(work: Work, choices: &PerOperand<Vec<Image>>) -> Design {
    let rounds = (work.all_shares() * work.worker()).div_ceil(WARP);
    let weight = |image: &Image| tuning::PADDING_WEIGHT * image.bytes + tuning::TRAFFIC_WEIGHT * image.traffic;
    let best = Operand::ALL.map(|operand| {
        let corners = work.corners(operand);
        let judged = choices[operand as usize].iter().map(|image| (image, work.access(operand, image, Some(&corners))));
        judged
            .min_by_key(|(image, access)| rounds * access.cycles + weight(image) / BANK_ROW)
            .expect("the dense image is always a choice")
    });
    Design { work, images: best.map(|(image, _)| image.clone()), accesses: best.map(|(_, access)| access) }
}
