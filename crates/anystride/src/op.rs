//! The builder that every operation returns.

use std::fmt;
use std::panic::RefUnwindSafe;

use anystride_core::{Alpha, within};

use crate::describe::{Kind, Options, Target, listed};
use crate::input::Inputs;
use crate::{DType, Device, Input, Precision, Result, Scalar, Tensor, View, ViewMut, execute, explain};

/// The last function of an operation's formula. Integers take only `Relu`, and complex numbers none.
///
/// Later ones may have parameters, so it is not `Eq` or `Hash`, and is not a number:
///
/// ```compile_fail,E0605
/// let code = anystride::Activation::Relu as i32;
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// Zero where `x < 0`, else `x`, so NaN stays.
    Relu,
    /// `x Φ(x)`, where Φ is the standard normal distribution function.
    Gelu,
    /// The tanh approximation of `Gelu`.
    GeluTanh,
    /// `x / (1 + exp(-x))`, also called swish.
    Silu,
    /// Never made. A variant with a field forbids integer casts, which leaves room for activations with parameters.
    #[doc(hidden)]
    Reserved(Never),
}

/// A type with no values and no public name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Never {}

/// An operation that is ready to run: `out = activation(alpha * value + beta * addend)`.
///
/// Building one checks nothing; [`eval`](Self::eval) and [`write_to`](Self::write_to) check and run it, as often as you
/// like.
///
/// The result has the dtype that NumPy gives the inputs together. An addend or a scalar changes it only if it is of a
/// later kind, where the kinds are bool, integer, float and complex. The output may have any dtype of the result's kind
/// or a later one. The whole formula runs in an [accumulator](DType::accumulator) that holds the inputs, the addend and
/// the output, and is narrowed once.
///
/// ```
/// use anystride::{Activation, DType, Device, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, &[1, 2], &[100i8, -100])?;
/// let weights = Tensor::from_slice(&device, &[2, 2], &[3i8, 1, 1, 3])?;
/// let bias = Tensor::from_slice(&device, &[2], &[7i32, 7])?;
/// let layer = anystride::matmul(&x, &weights).alpha(2).plus(&bias).activation(Activation::Relu);
/// assert_eq!(layer.eval_as(DType::I32)?.to_vec::<i32>()?, [407, 0]);
/// # Ok::<(), anystride::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an operation does nothing until `eval` or `write_to` runs it"]
pub struct Op<'a> {
    pub(crate) kind: Kind,
    pub(crate) inputs: Inputs<'a>,
    pub(crate) addend: Option<Input<'a>>,
    pub(crate) alpha: Scalar,
    pub(crate) beta: Scalar,
    pub(crate) options: Options,
    pub(crate) device: Option<Device>,
    pub(crate) interrupt: Option<&'a Interrupt<'a>>,
}

/// Is asked between a call's steps whether the call should stop.
pub type Interrupt<'a> = dyn Fn() -> bool + Sync + RefUnwindSafe + 'a;

impl<'a> Op<'a> {
    #[inline]
    pub(crate) fn new(kind: Kind, addend: Option<Input<'a>>, inputs: Inputs<'a>) -> Self {
        let (alpha, beta) = (Scalar::ONE, Scalar::ONE);
        Self { kind, inputs, addend, alpha, beta, options: Options::DEFAULT, device: None, interrupt: None }
    }

    /// Sets what multiplies the value; it is 1 unless set. With 0 the inputs are not read, so their NaNs do not spread.
    #[inline]
    pub fn alpha(mut self, alpha: impl Into<Scalar>) -> Self {
        self.alpha = alpha.into();
        self.options.alpha = Alpha::of(self.alpha.0);
        self.options.complex_scalars[0] = self.alpha.is_complex();
        self
    }

    /// Sets what multiplies the addend; it is 1 unless set. With 0 the addend is not read, so its NaNs do not spread.
    /// It is an error if the operation has no addend when it runs.
    #[inline]
    pub fn beta(mut self, beta: impl Into<Scalar>) -> Self {
        self.beta = beta.into();
        self.options.beta = Some(Alpha::of(self.beta.0));
        self.options.complex_scalars[1] = self.beta.is_complex();
        self
    }

    /// Gives the operation an addend, which broadcasts to the result's shape. It is an error if it already has one.
    #[inline]
    pub fn plus(mut self, addend: impl Into<Input<'a>>) -> Self {
        self.options.second_addend |= self.addend.is_some();
        self.addend = Some(addend.into());
        self
    }

    /// Sets the function that is applied last.
    #[inline]
    pub fn activation(mut self, activation: Activation) -> Self {
        self.options.activation = match activation {
            Activation::Relu => anystride_core::Activation::Relu,
            Activation::Gelu => anystride_core::Activation::Gelu,
            Activation::GeluTanh => anystride_core::Activation::GeluTanh,
            Activation::Silu => anystride_core::Activation::Silu,
        };
        self
    }

    /// Sets which methods an `f32` or complex64 product may use. ANYSTRIDE_PRECISION=ieee overrides it for a whole process.
    #[inline]
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// Sets the order in which an einsum contracts its operands, in place of the search. It has the form of NumPy and
    /// opt_einsum: each step takes the factors at some positions out of the list, and appends their product.
    ///
    /// ```
    /// # use anystride::*;
    /// let a = Tensor::from_slice(&Device::best()?, &[2, 2], &[1, 2, 3, 4])?;
    /// let from_the_right = einsum("ij,jk,kl->il", [&a, &a, &a]).path([[1, 2], [0, 1]]);
    /// assert_eq!(from_the_right.eval()?.to_vec::<i32>()?, [37, 54, 81, 118]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn path(mut self, steps: impl IntoIterator<Item = impl AsRef<[usize]>>) -> Self {
        self.options.path = Some(steps.into_iter().map(|step| step.as_ref().into()).collect());
        self
    }

    /// Bounds the temporaries that live at once. If they would need more, labels are cut into slices that run in turn.
    ///
    /// The inputs, the output and a plan's own scratch do not count. A bound that would multiply the work more than a
    /// thousandfold is refused as [`OutOfMemory`](crate::ErrorKind::OutOfMemory), before any work is done.
    ///
    /// ```
    /// # use anystride::*;
    /// let a = Tensor::full(&Device::best()?, &[100, 100], 1f32)?;
    /// let trace = einsum("ij,jk,ki", [&a, &a, &a]).max_bytes(10_000);
    /// assert_eq!(trace.eval()?.to_vec::<f32>()?, [1e6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.options.max_bytes = Some(bytes);
        self
    }

    /// Runs the work on this queue, which must be in the operands' place. Without it, work runs on the output's device,
    /// and for `eval` on the first operand's.
    #[inline]
    pub fn on(mut self, device: &Device) -> Self {
        self.device = Some(device.clone());
        self
    }

    /// Runs the operation into a new row-major tensor of the result's dtype; [`dot`](crate::dot) gives the accumulator's.
    /// It is an error if an operand is [`InPlace`](crate::InPlace).
    #[track_caller]
    pub fn eval(&self) -> Result<Tensor> {
        execute::eval(self, None).map_err(|cause| self.named(cause))
    }

    /// As [`eval`](Self::eval), into a tensor of `dtype`.
    #[track_caller]
    pub fn eval_as(&self, dtype: DType) -> Result<Tensor> {
        execute::eval(self, Some(dtype)).map_err(|cause| self.named(cause))
    }

    /// Runs the operation into a `&mut Tensor` or a [`ViewMut`] of exactly the result's shape.
    ///
    /// A thread remembers the calls that it has made, so a repeated one neither plans nor allocates, except for the
    /// temporaries that [`explain`](Self::explain) shows.
    #[inline]
    #[track_caller]
    pub fn write_to<'o>(&self, out: impl Into<ViewMut<'o>>) -> Result<()> {
        execute::write(self, &mut out.into()).map_err(|cause| self.named(cause))
    }

    /// The shape and the dtype that [`eval`](Self::eval) would give. It checks the operands' own, and runs nothing.
    ///
    /// ```
    /// # use anystride::{DType, Device, Tensor};
    /// let x = Tensor::zeros(&Device::best()?, &[5, 2, 3], DType::F16)?;
    /// assert_eq!(anystride::einsum("bik,bjk->bij", [&x, &x]).result()?, (vec![5, 2, 2], DType::F16));
    /// # Ok::<(), anystride::Error>(())
    /// ```
    pub fn result(&self) -> Result<(Vec<usize>, DType)> {
        crate::internal::result(self, None)
    }

    /// Says how [`write_to`](Self::write_to) would run into `out`: each step, copies included, with its plan. It makes
    /// the same checks and runs nothing. The text is for people, and may change in any release.
    pub fn explain<'o>(&self, out: impl Into<View<'o>>) -> Result<String> {
        explain::text(self, &out.into()).map_err(|cause| self.named(cause))
    }

    /// Visits the inputs and the addend, except those that are `InPlace`.
    #[inline(always)]
    pub(crate) fn each_view(&self, mut visit: impl FnMut(&View<'a>)) {
        for input in self.inputs.as_slice() {
            if let Some(view) = &input.0 {
                visit(view);
            }
        }
        if let Some(Input(Some(view))) = &self.addend {
            visit(view);
        }
    }

    /// The queue that the work runs on.
    #[inline]
    pub(crate) fn device_for<'s>(&'s self, target: Target<&'s View>) -> &'s Device {
        static CPU: Device = Device::CPU;
        match (&self.device, target) {
            (Some(device), _) => device,
            (None, Target::Given(out)) => out.device(),
            (None, Target::Fresh(_)) => {
                // An operation's own addend is its first argument; one from `plus` is its last.
                let mut operands = self.addend.iter().filter(|_| self.kind.has_addend()).chain(self.inputs.as_slice());
                operands.find_map(|input| input.0.as_ref()).map_or(&CPU, View::device)
            }
        }
    }

    #[cold]
    pub(crate) fn named(&self, cause: crate::Error) -> crate::Error {
        within(&self.kind.to_string(), cause)
    }
}

impl fmt::Debug for Op<'_> {
    /// Prints the operands' dtypes and shapes, not their elements.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let form = |input: &Input| input.0.as_ref().map_or("InPlace".to_owned(), |view| view.form.to_string());
        write!(f, "{} of {}, alpha {:?}", self.kind, listed(self.inputs.as_slice().iter().map(form)), self.alpha)?;
        if let Some(addend) = &self.addend {
            write!(f, ", plus {}, beta {:?}", form(addend), self.beta)?;
        }
        match self.options.activation {
            anystride_core::Activation::None => Ok(()),
            activation => write!(f, ", {activation:?}"),
        }
    }
}
