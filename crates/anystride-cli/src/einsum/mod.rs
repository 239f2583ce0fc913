//! `anystride einsum`: one contraction of arrays in files.

mod memory;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use anystride::{DType, Device, Op, Scalar, Tensor, internal};
use anystride_core::{Kind, Storage, promote};

use crate::files::{Files, Input, Output, is_float8};
use crate::options::{Activation, Precision, scalar};

#[derive(clap::Args)]
pub struct Arguments {
    /// The equation, as in NumPy: 'ik,kj->ij'
    equation: String,
    /// The operands: x.npy, x.npz:name or model.safetensors:name, perhaps with slices: 'x.npy[2:8, ::-1]'
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<String>,
    /// Write the result to x.npy, x.npz:name or x.safetensors:name, instead of printing it
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// Where to compute: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// Convert the inputs and the addend to this dtype, such as i32, bf16, f32 or c64
    #[arg(long)]
    dtype: Option<DType>,
    /// The result's dtype [default: the inputs' common one]
    #[arg(long, value_name = "DTYPE")]
    out_dtype: Option<DType>,
    /// Conjugate the inputs at these positions, from 0, with commas between
    #[arg(long, value_name = "POSITIONS", value_delimiter = ',')]
    conj: Vec<usize>,
    /// Multiply the contraction by this [default: 1]
    #[arg(long, allow_hyphen_values = true, value_parser = scalar)]
    alpha: Option<Scalar>,
    /// Add this array, which is broadcast to the result's shape
    #[arg(long, value_name = "INPUT")]
    addend: Option<String>,
    /// Multiply the addend by this [default: 1]
    #[arg(long, allow_hyphen_values = true, value_parser = scalar, requires = "addend")]
    beta: Option<Scalar>,
    /// Apply this function last
    #[arg(long)]
    activation: Option<Activation>,
    /// The methods that an f32 product may use [default: full]
    #[arg(long)]
    precision: Option<Precision>,
    /// Also print the plan: the order of the contractions, their kernels, and any copies
    #[arg(long)]
    explain: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    // Whatever the headers can refuse is refused before any element is read. The addend comes last.
    let (names, mut files) = (arguments.inputs.iter().chain(&arguments.addend), Files::default());
    let mut inputs = names.map(|name| Input::open(name, &mut files)).collect::<Result<Vec<_>>>()?;
    let (shape, computed, dtype) = foresee(arguments, &inputs)?;
    let output = arguments.output.as_deref().map(|path| Output::prepare(path, dtype, &inputs)).transpose()?;
    let device: Device = arguments.device.parse()?;
    memory::check(&inputs, arguments.dtype, (&shape, computed, dtype), &device)?;

    let arrays = inputs.iter_mut().map(|input| input.load(&device, arguments.dtype)).collect::<Result<Vec<_>>>()?;
    let op = activated(describe(arguments, &inputs, &arrays)?, arguments);
    let mut result = Tensor::zeros(&device, &shape, computed)?;
    let plan = arguments.explain.then(|| op.explain(&result)).transpose()?;
    let explained = plan.map_or(Ok(()), |plan| writeln!(io::stdout(), "{}", plan.trim_end()));
    op.write_to(&mut result)?;
    if dtype != computed {
        result = anystride::copy(&result).eval_as(dtype)?;
    }
    if !crate::is_cpu(&device) {
        result = result.to_device(&Device::cpu())?;
    }
    match output {
        Some(output) => output.write(result)?,
        None => writeln!(io::stdout(), "{result}")?,
    }
    // A reader that left during the plan must not cost the user the file.
    Ok(explained?)
}

/// The dtype in which a result is computed on its way to `wanted`. It is rounded only once.
fn computed_in(natural: DType, wanted: DType) -> Result<DType> {
    if natural.is_complex() && !wanted.is_complex() {
        bail!("the result is {natural}, and --out-dtype {wanted} would drop its imaginary parts");
    }
    // Only a copy rounds to 8 bits, or goes to an earlier kind.
    Ok(if is_float8(wanted) {
        promote([natural, DType::F32])
    } else if Kind::of(wanted) < Kind::of(natural) {
        natural.accumulator()
    } else {
        wanted
    })
}

/// The result's shape, the dtype in which it is computed, and the one that it ends in. They are found from views that
/// have the inputs' shapes and one element each.
fn foresee(arguments: &Arguments, inputs: &[Input]) -> Result<(Vec<usize>, DType, DType)> {
    let elements = inputs.iter().map(|input| Tensor::zeros(&Device::cpu(), &[], input.operand_dtype(arguments.dtype)));
    let elements = elements.collect::<Result<Vec<_>, _>>()?;
    let op = describe(arguments, inputs, &elements)?;
    // Whether the activation is allowed depends on the dtype that is yet to be chosen.
    let (_, natural) = internal::result(&op, None)?;
    let dtype = arguments.out_dtype.unwrap_or(natural);
    let (shape, computed) = internal::result(&activated(op, arguments), Some(computed_in(natural, dtype)?))?;
    Ok((shape, computed, dtype))
}

fn activated<'a>(op: Op<'a>, arguments: &Arguments) -> Op<'a> {
    match arguments.activation {
        Some(activation) => op.activation(activation.into()),
        None => op,
    }
}

/// The operation, without its activation.
fn describe<'a>(arguments: &'a Arguments, inputs: &[Input], arrays: &'a [Tensor]) -> Result<Op<'a>> {
    let mut views = inputs.iter().zip(arrays).map(|(input, array)| input.view(array)).collect::<Result<Vec<_>>>()?;
    let addend = arguments.addend.as_ref().and_then(|_| views.pop());
    if let Some(position) = arguments.conj.iter().find(|&&position| position >= views.len()) {
        bail!("--conj has {position}, but the last input is at {}", views.len() - 1);
    }
    let factors = views.into_iter().enumerate().map(|(at, x)| if arguments.conj.contains(&at) { x.conj() } else { x });
    let mut op = anystride::einsum(&arguments.equation, factors);
    if let Some(addend) = addend {
        op = op.plus(addend);
    }
    if let Some(alpha) = arguments.alpha {
        op = op.alpha(alpha);
    }
    if let Some(beta) = arguments.beta {
        op = op.beta(beta);
    }
    if let Some(precision) = arguments.precision {
        op = op.precision(precision.into());
    }
    Ok(op)
}
