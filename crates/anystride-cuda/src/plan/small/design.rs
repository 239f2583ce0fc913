//! A kernel with every choice made: what it takes of a multiprocessor, and how long it should run.

use anystride_core::{Operand, PerOperand, Storage};

use super::image::Image;
use super::shape::{K, M, N, OUTER_K, Shape};
use super::work::{SharedAccess, Work};
use crate::gpu::{BANK_ROW, Gpu, REGISTERS, SCHEDULERS, VECTOR, WARP};
use crate::tuning::small as tuning;

/// A division of the work, with an image of each operand.
#[derive(Clone, Debug)]
pub struct Design {
    pub work: Work,
    pub images: PerOperand<Image>,
    pub accesses: PerOperand<SharedAccess>,
}

/// Where the images lie in shared memory, in bytes.
pub struct Arrangement {
    pub starts: PerOperand<usize>,
    /// From one stage of `a` and `b` to the next.
    pub stage: usize,
    pub total: usize,
}

impl Design {
    /// The stages of the inputs come first, and the result later takes their place. The addend follows both.
    pub fn arrangement(&self, shape: &Shape) -> Arrangement {
        let [a, b, addend, out] = &self.images;
        // Reads beyond the tile's edge must stay within their stage, since the next one is being written.
        let reach = |image: &Image| image.bytes.max(image.place(self.work.reach(image)) + 2 * VECTOR);
        let second = a.bytes.next_multiple_of(BANK_ROW);
        let stage = reach(a).max(second + reach(b)).next_multiple_of(BANK_ROW);
        let last = (stage * shape.stages(&self.work.tile)).max(out.bytes.next_multiple_of(BANK_ROW));
        Arrangement { starts: [0, second, last, 0], stage, total: last + addend.bytes }
    }

    /// The blocks that a multiprocessor holds at once, which is 0 if one is too large.
    pub fn resident(&self, shape: &Shape, gpu: &Gpu) -> usize {
        let work = &self.work;
        let words = shape.task.problem.formula.accumulator().bytes() / 4;
        let factors = |operand: Operand, side: usize| {
            let (image, access) = (&self.images[operand as usize], self.accesses[operand as usize]);
            let kept = if image.strides[K] == 1 { access.vector * image.width / 4 } else { 0 };
            work.held(side) * kept.max(if work.tensor { 2 } else { words })
        };
        let sums = work.rounds * work.held(M) * work.held(N) * words;
        let scattered = self.images.iter().any(Image::is_scattered);
        let spare =
            tuning::SPARE_REGISTERS * (2 + 2 * usize::from(shape.stages(&work.tile) > 1) + usize::from(scattered)) / 2;
        let registers = sums + factors(Operand::A, M) + factors(Operand::B, N) + spare;
        let by_registers = REGISTERS / registers.next_multiple_of(8).max(tuning::LEAST_REGISTERS) / work.threads;
        gpu.blocks_sharing(self.arrangement(shape).total).min(by_registers)
    }

    /// The estimated microseconds, or `None` if the design does not fit the GPU. The resources work side by side, so
    /// it is a little more than the busiest one needs.
    pub fn time(&self, shape: &Shape, gpu: &Gpu) -> Option<f64> {
        let resident = Some(self.resident(shape, gpu)).filter(|&blocks| blocks > 0)?;
        let times @ [memory, _, _, issue, ..] = self.times(shape, gpu, resident)?;
        // A plain copy's time already includes one pass through the L2 cache.
        let counted = (memory * gpu.l2_time(1.0) / gpu.memory_time(1.0)).powi(tuning::OVERLAP);
        let powers = times.iter().map(|time| time.powi(tuning::OVERLAP)).sum::<f64>() - counted;
        Some(powers.powf(1.0 / f64::from(tuning::OVERLAP)) + tuning::EXPOSED * issue / resident as f64)
    }

    /// The microseconds that each resource would take alone: device memory, the L2 cache, shared memory, the
    /// schedulers, the arithmetic units, and the blocks' latency.
    fn times(&self, shape: &Shape, gpu: &Gpu, resident: usize) -> Option<[f64; 6]> {
        let (work, input) = (&self.work, shape.task.problem.formula.input());
        let steps = shape.axes[K].extent as f64 / work.tile.extents[K] as f64;
        let (setup, per_round, per_axis) = tuning::INSTRUCTIONS;
        let warps = (work.threads / WARP) as f64;
        let rounds = (work.all_shares() * work.worker()).div_ceil(WARP) as f64;

        let (mut traffic, mut shared, mut copying, mut computing) = (0.0, 0.0, setup * warps, 0.0);
        for ((image, access), times) in self.images.iter().zip(self.accesses).zip([steps, steps, 1.0, 1.0]) {
            let copies = (image.pieces * image.runs).div_ceil(WARP) as f64;
            let axes = image.order.len() - image.joined + usize::from(image.ragged);
            traffic += times * image.traffic as f64;
            shared += times * (copies * if image.joined > 0 { 6.0 } else { 3.0 } + rounds * access.cycles as f64);
            copying += times * copies * per_axis * (1 + axes) as f64;
            computing += times * access.instructions as f64;
        }

        let [depth, columns, rows] = [K, N, M].map(|axis| work.held(axis) as f64);
        let outer = work.tile.extents[OUTER_K] as f64;
        let (arithmetic, products) = if work.tensor {
            // An instruction takes 8 bytes of k from each thread.
            let slots = (8 / input.bytes()) as f64;
            let instructions = outer * (depth / slots).ceil() * rows * columns / 4.0;
            let rate = gpu.tensor_rate(input)? * tuning::TENSOR_EFFICIENCY;
            let packing = self.accesses[..2].iter().filter(|access| access.vector * input.bytes() < 4);
            let packing: usize = packing.map(|access| access.instructions).sum();
            (instructions * 16.0 * 8.0 * 4.0 * slots / rate, instructions + packing as f64)
        } else {
            let widened = |input, lines| if shape.task.width(input) < 4 { lines } else { 0.0 };
            let widening = outer * depth * (widened(Operand::A, rows) + widened(Operand::B, columns));
            let instructions = outer * depth * rows * columns * shape.task.real_products() as f64;
            (instructions * WARP as f64 / gpu.plain_rate(input), instructions + widening)
        };
        computing += steps * (products + per_round) + 2.0 * rows * columns;

        let blocks = shape.blocks(&work.tile);
        let turns = blocks.div_ceil(gpu.processors) as f64;
        let serial = copying / warps + computing * work.rounds as f64;
        let waits = (steps / (tuning::STAGES - 1) as f64).max(1.0);
        let lifetime = tuning::BLOCK_CYCLES * waits + tuning::INSTRUCTION_CYCLES * serial;
        // Blocks with a long k are few and slow, so their last wave counts in full.
        let waves = turns / resident as f64;
        let waves = if steps > 1.0 { waves.ceil() } else { waves.max(1.0) };
        let [shared, issue, arithmetic, latency] = [
            turns * shared * tuning::SHARED_WEIGHT,
            turns * (copying + computing * rounds) / SCHEDULERS,
            turns * steps * rounds * arithmetic,
            waves * lifetime,
        ]
        .map(|cycles| gpu.time(cycles) / tuning::BOOST);
        let cache = gpu.l2_time(blocks as f64 * traffic);
        let waste = |image: &Image, each: usize| {
            if image.is_scattered() { image.runs * each.min(image.pieces * VECTOR / 4) } else { 0 }
        };
        let [a, b, _, out] = &self.images;
        let inputs: usize =
            [a, b].iter().filter(|image| !image.reused).map(|image| waste(image, tuning::RAGGED_BYTES.0)).sum();
        let wasted = blocks as f64 * (steps * inputs as f64 + waste(out, tuning::RAGGED_BYTES.1) as f64);
        Some([gpu.memory_time(shape.task.bytes() + wasted), cache, shared, issue, arithmetic, latency])
    }
}
