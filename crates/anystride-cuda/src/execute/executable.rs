//! A program whose kernels are loaded and whose cuBLASLt algorithms are chosen.

use anystride_core::{Operands, Result};

use super::functions::{Function, Functions};
use super::vendor::Product;
use super::{Values, launch};
use crate::gpu::Gpu;
use crate::order::Stream;
use crate::program::{Program, Step};

/// What the plan cache holds.
pub struct Executable {
    pub program: Program,
    /// The program's scratch, then the workspace that its products share.
    pub scratch: usize,
    /// One for each launch, in order.
    functions: Vec<Function>,
    /// One for each of cuBLASLt's steps, in order.
    products: Vec<Product>,
    /// Whether a kernel may start while its predecessor drains.
    overlap: bool,
}

/// Where cuBLASLt's workspace starts in a call's scratch.
pub fn workspace_offset(program: &Program) -> usize {
    program.scratch.next_multiple_of(256)
}

impl Executable {
    pub fn new(program: Program, products: Vec<Product>, functions: &Functions, gpu: &Gpu) -> Result<Self> {
        let functions = functions.get_all(program.launches().map(|launch| &launch.kernel))?;
        let scratch = match products.iter().map(Product::workspace).max() {
            None | Some(0) => program.scratch,
            Some(workspace) => workspace_offset(&program) + workspace,
        };
        Ok(Self { program, scratch, functions, products, overlap: gpu.capability >= 90 })
    }

    /// Queues the steps.
    ///
    /// # Safety
    /// The operands must be those of the task that was planned, `scratch` must hold `self.scratch` bytes, both must be
    /// ordered on the stream, and the context must be current.
    #[inline]
    pub unsafe fn run(&self, stream: &Stream, operands: &Operands, scratch: u64) -> Result<()> {
        let (mut launches, mut products) = (0, 0);
        for step in &self.program.steps {
            match step {
                Step::Launch(step) => {
                    // SAFETY: the planner made the arguments for this kernel, and the caller vouches for the memory.
                    unsafe { launch::queue(stream, self.functions[launches], step, operands, scratch, self.overlap) }?;
                    launches += 1;
                }
                Step::Vendor(gemm) => {
                    let workspace = scratch + workspace_offset(&self.program) as u64;
                    // SAFETY: the product was made from this step, and the scratch has room for its workspace.
                    unsafe { self.products[products].run(stream, gemm, &Values { operands, scratch }, workspace) }?;
                    products += 1;
                }
            }
        }
        Ok(())
    }
}
