//! A program whose kernels are loaded and whose cuBLASLt algorithms are chosen.

use anystride_core::{Operands, Result};

use super::functions::Functions;
use super::vendor::Product;
use super::{Values, launch};
use crate::load::driver::CUfunction;
use crate::order::Stream;
use crate::program::{Program, Step};

/// What the plan cache holds.
pub struct Executable {
    pub program: Program,
    /// The program's scratch, then the workspace that its products share.
    pub scratch: usize,
    /// One for each launch, in order.
    functions: Vec<CUfunction>,
    /// One for each of cuBLASLt's steps, in order.
    products: Vec<Product>,
}

/// Where cuBLASLt's workspace starts in a call's scratch.
pub fn workspace_offset(program: &Program) -> usize {
    program.scratch.next_multiple_of(256)
}

impl Executable {
    pub fn new(mut program: Program, products: Vec<Product>, functions: &Functions) -> Result<Self> {
        let functions = functions.get_all(program.launches().map(|launch| &launch.kernel))?;
        let scratch = match products.iter().map(Product::workspace).max() {
            None | Some(0) => program.scratch,
            Some(workspace) => workspace_offset(&program) + workspace,
        };
        // The cache holds thousands, and each new page costs a fault. So the kernels' text goes, and a clone has no
        // spare capacity.
        for step in &mut program.steps {
            if let Step::Launch(launch) = step {
                launch.kernel.constants.clear();
                launch.kernel.checks.clear();
            }
        }
        Ok(Self { program: program.clone(), scratch, functions, products })
    }

    /// Queues the steps.
    ///
    /// # Safety
    /// The operands must be those of the task that was planned, `scratch` must hold `self.scratch` bytes, both must be
    /// ordered on the stream, and the context must be current.
    #[inline]
    pub unsafe fn run(&self, stream: &Stream, operands: &Operands, scratch: u64) -> Result<()> {
        let (mut functions, mut products) = (self.functions.iter(), self.products.iter());
        let (values, workspace) = (Values { operands, scratch }, scratch + workspace_offset(&self.program) as u64);
        // SAFETY: each function and product was made from its step, and the caller vouches for the memory.
        self.program.steps.iter().try_for_each(|step| unsafe {
            match step {
                Step::Launch(step) => launch::queue(stream, *functions.next().expect("one each"), step, &values),
                Step::Vendor(gemm) => products.next().expect("one each").run(stream, gemm, &values, workspace),
            }
        })
    }
}
