//! Turns a case into a call of the public API.

use anystride::{Activation, Complex, DType, Device, InPlace, Op, Precision, Result, Scalar, View, internal};
use testkit::{Buffer, Case, Data, Input, Number, Operation};

use super::{Array, dtype_of};

/// A case with its operands on a device.
pub struct Call<'a> {
    case: &'a Case,
    plan: Option<&'static str>,
    inputs: Vec<Option<Array>>,
    addend: Option<Array>,
    out: Array,
}

impl<'a> Call<'a> {
    /// Uploads the operands of a case that will prefer `plan`.
    pub fn new(device: &Device, case: &'a Case, data: &Data, plan: Option<&'static str>) -> Result<Self> {
        let upload = |input: &Input, buffer: &Option<Buffer>| {
            input.layout.as_ref().zip(buffer.as_ref()).map(|(layout, buffer)| Array::upload(device, buffer, layout))
        };
        let inputs = case.inputs.iter().zip(&data.inputs).map(|(input, buffer)| upload(input, buffer).transpose());
        let addend = case.addend.as_ref().and_then(|addend| upload(addend, &data.addend)).transpose()?;
        let out = Array::output(device, case, data)?;
        Ok(Self { case, plan, inputs: inputs.collect::<Result<_>>()?, addend, out })
    }

    /// The name of the plan that the call takes.
    pub fn plan_name(&self) -> Result<&'static str> {
        internal::plan_name(&self.op(), &self.out.view())
    }

    pub fn explain(&self) -> Result<String> {
        self.op().explain(self.out.view())
    }

    /// Calls `write_to`, and gives the output's whole buffer.
    pub fn write(&mut self) -> Result<Buffer> {
        operation(self.case, self.plan, views(&self.inputs, &self.addend)).write_to(&mut self.out.view_mut()?)?;
        self.out.download()
    }

    /// Calls `eval_as`, and gives the elements of the new tensor, whose layout must be the case's.
    pub fn eval(&self) -> Result<Buffer> {
        let (out, dtype) = (&self.case.out, self.case.out_dtype);
        let result = self.op().eval_as(dtype_of(dtype))?;
        assert_eq!((result.shape(), result.dtype()), (&out.shape[..], dtype_of(dtype)), "{}", self.case);
        let (first, len) = (result.as_ptr(), out.count() * dtype.bytes());
        // SAFETY: these are the bytes of a row-major tensor, which outlives the view.
        let bytes = unsafe { View::from_raw_parts(result.device(), first, DType::U8, &[len], &[1]) }?;
        Ok(Buffer { dtype, bytes: bytes.to_vec()? })
    }

    fn op(&self) -> Op<'_> {
        operation(self.case, self.plan, views(&self.inputs, &self.addend))
    }
}

fn views<'a>(inputs: &'a [Option<Array>], addend: &'a Option<Array>) -> Vec<Option<View<'a>>> {
    inputs.iter().chain([addend]).map(|array| array.as_ref().map(Array::view)).collect()
}

fn scalar(number: Number) -> Scalar {
    match number {
        Number::Int(x) => i64::try_from(x).map_or((x as u64).into(), Scalar::from),
        Number::Float(x) => x.into(),
        Number::Complex(re, im) => Complex::new(re, im).into(),
    }
}

/// A case's operation on `operands`: its inputs and then its addend, with `None` for `InPlace`.
pub fn operation<'a>(case: &'a Case, plan: Option<&'static str>, mut operands: Vec<Option<View<'a>>>) -> Op<'a> {
    for (view, _) in operands.iter_mut().zip(case.inputs.iter().chain(&case.addend)).filter(|(_, x)| x.conjugated) {
        *view = view.as_ref().map(View::conj);
    }
    let view = |position: usize| operands[position].clone().expect("only maps read in place");
    let input = |position: usize| operands[position].clone().map_or(InPlace.into(), anystride::Input::from);
    let t = || input(case.inputs.len());
    let mut op = match &case.operation {
        Operation::Dot => anystride::dot(view(0), view(1)),
        Operation::Addmv => anystride::addmv(t(), view(0), view(1)),
        Operation::Addr => anystride::addr(t(), view(0), view(1)),
        Operation::Addmm => anystride::addmm(t(), view(0), view(1)),
        Operation::Baddbmm => anystride::baddbmm(t(), view(0), view(1)),
        Operation::Addbmm => anystride::addbmm(t(), view(0), view(1)),
        Operation::AddProduct => anystride::add_product(t(), view(0), view(1)),
        Operation::Matmul => anystride::matmul(view(0), view(1)),
        Operation::Einsum(equation) => anystride::einsum(equation, (0..case.inputs.len()).map(view)),
        Operation::Add => anystride::add(t(), view(0)),
        Operation::Copy => anystride::copy(input(0)),
        Operation::Abs => anystride::abs(input(0)),
        Operation::AbsBackward => anystride::abs_backward(input(0), input(1)),
    };
    if case.addend.is_some() && !case.operation.takes_addend() {
        op = op.plus(t());
    }
    with_formula(op, case, plan)
}

/// Gives an operation a case's scalars, activation and precision, and makes it prefer `plan`.
pub fn with_formula<'a>(mut op: Op<'a>, case: &Case, plan: Option<&'static str>) -> Op<'a> {
    if let Some(alpha) = case.alpha {
        op = op.alpha(scalar(alpha));
    }
    if let Some(beta) = case.beta {
        op = op.beta(scalar(beta));
    }
    if let Some(activation) = case.activation {
        op = op.activation(match activation {
            testkit::Activation::Relu => Activation::Relu,
            testkit::Activation::Gelu => Activation::Gelu,
            testkit::Activation::GeluTanh => Activation::GeluTanh,
            testkit::Activation::Silu => Activation::Silu,
        });
    }
    if let Some(precision) = case.precision {
        op = op.precision(match precision {
            testkit::Precision::Full => Precision::Full,
            testkit::Precision::Ieee => Precision::Ieee,
            testkit::Precision::Tf32 => Precision::Tf32,
        });
    }
    match plan {
        Some(plan) => internal::prefer(op, plan),
        None => op,
    }
}
