//! One benchmark case, as a line of a case file describes it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use anystride::DType;
use anystride_core::{Storage, promote};
use serde::{Deserialize, Deserializer};

use crate::options::{Activation, Precision};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub family: String,
    pub op: Operation,
    #[serde(deserialize_with = "dtype")]
    pub dtype: DType,
    #[serde(default, deserialize_with = "dtype")]
    b_dtype: Option<DType>,
    #[serde(default, deserialize_with = "dtype")]
    out_dtype: Option<DType>,
    /// Whether a and b are conjugated.
    #[serde(default)]
    pub conj: [bool; 2],
    pub alpha: f64,
    pub beta: f64,
    pub equation: Option<String>,
    pub a: Layout,
    pub b: Option<Layout>,
    /// The output, and the addend unless there is a bias.
    pub c: Layout,
    pub bias: Option<Layout>,
    pub activation: Option<Activation>,
    pub precision: Option<Precision>,
    pub plan: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Dot,
    Addmv,
    Addr,
    Addmm,
    Addbmm,
    Baddbmm,
    AddProduct,
    Matmul,
    Einsum,
    Axpy,
    Abs,
    AbsBackward,
    Copy,
}

/// Where a view's elements lie in its buffer, counted in elements.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub offset: usize,
}

/// One label of a product's equation.
pub struct Label {
    pub extent: usize,
    /// How far a step along it moves in `a` and in `b`.
    pub strides: [isize; 2],
}

/// Reads a dtype's name, for a field that is optional or not.
fn dtype<'de, D: Deserializer<'de>, T: From<DType>>(from: D) -> Result<T, D::Error> {
    String::deserialize(from)?.parse::<DType>().map(T::from).map_err(serde::de::Error::custom)
}

impl Case {
    /// Refuses a case that the harness could not set up or check. The other methods rely on it.
    pub fn validate(&self) -> Result<()> {
        use Operation::{Abs, AbsBackward, Axpy, Copy};

        for (name, layout, _) in self.operands() {
            layout.validate().with_context(|| format!("view {name}"))?;
        }
        let takes_b = !matches!(self.op, Axpy | Abs | Copy);
        ensure!(self.b.is_some() == takes_b, "this op {} view b", if takes_b { "needs a" } else { "takes no" });
        let is_product = takes_b && self.op != AbsBackward;
        let need = if is_product { "needs an" } else { "takes no" };
        ensure!(self.equation.is_some() == is_product, "this op {need} equation");

        for (name, layout, _) in self.operands().filter(|&(name, ..)| name == "bias" || !is_product) {
            let (shape, target) = (&layout.shape, &self.c.shape);
            let fits = shape.iter().rev().zip(target.iter().rev()).all(|(&from, &to)| from == to || from == 1);
            ensure!(fits && shape.len() <= target.len(), "{name} is {shape:?}, which does not broadcast to {target:?}");
        }
        if is_product {
            let extents: Vec<usize> = self.labels()?.0.iter().map(|label| label.extent).collect();
            let agree = extents.iter().filter(|&&n| n != 1).eq(self.c.shape.iter().filter(|&&n| n != 1));
            ensure!(agree, "the equation gives {extents:?}, but c is {:?}", self.c.shape);
        }
        Ok(())
    }

    /// The gradient of a modulus is real.
    pub fn b_dtype(&self) -> DType {
        self.b_dtype.unwrap_or(if self.op == Operation::AbsBackward { self.dtype.real() } else { self.dtype })
    }

    /// The dtype that the operation gives by itself.
    pub fn result_dtype(&self) -> DType {
        if self.op == Operation::Abs { self.dtype.real() } else { promote([self.dtype, self.b_dtype()]) }
    }

    pub fn out_dtype(&self) -> DType {
        self.out_dtype.unwrap_or(self.result_dtype())
    }

    /// Whether the output's old values count.
    pub fn reads_c(&self) -> bool {
        self.beta != 0.0 && self.bias.is_none()
    }

    /// A product's labels: those of the output, in its order, and those that are summed.
    pub fn labels(&self) -> Result<(Vec<Label>, Vec<Label>)> {
        let equation = self.equation.as_ref().context("no equation")?;
        let terms = equation.split_once("->").and_then(|(inputs, out)| Some((inputs.split_once(',')?, out)));
        let ((left, right), out) = terms.with_context(|| format!("`{equation}` is not of the form `mk,kn->mn`"))?;

        let mut labels = BTreeMap::new();
        for (operand, (term, layout)) in [left, right].iter().zip([&self.a].into_iter().chain(&self.b)).enumerate() {
            let Layout { shape, strides, .. } = layout;
            ensure!(term.chars().count() == shape.len(), "`{term}` does not label a shape of {shape:?}");
            for ((letter, &extent), &stride) in term.chars().zip(shape).zip(strides) {
                let label = labels.entry(letter).or_insert(Label { extent: 1, strides: [0; 2] });
                if extent != 1 {
                    ensure!([1, extent].contains(&label.extent), "`{letter}` is both {} and {extent}", label.extent);
                    label.extent = extent;
                    label.strides[operand] += stride;
                }
            }
        }
        let keep = |letter| labels.remove(&letter).with_context(|| format!("`{letter}` is repeated or in no input"));
        let kept = out.chars().map(keep).collect::<Result<Vec<_>>>()?;
        let summed: Vec<Label> = labels.into_values().collect();
        let terms =
            kept.iter().chain(&summed).try_fold(self.flops_a_term(), |total, label| total.checked_mul(label.extent));
        ensure!(terms.is_some(), "`{equation}` has too many terms to count");
        Ok((kept, summed))
    }

    pub fn flops(&self) -> usize {
        let terms = self.labels().map_or(0, |(kept, summed)| kept.iter().chain(&summed).map(|x| x.extent).product());
        terms * self.flops_a_term()
    }

    /// A multiplication and an addition for each pair of parts.
    fn flops_a_term(&self) -> usize {
        2 << [self.dtype, self.b_dtype()].into_iter().filter(Storage::is_complex).count()
    }

    /// Each distinct input element read once, and each output element written once.
    pub fn least_bytes(&self) -> usize {
        let passes = |name| if name == "c" && self.reads_c() { 2 } else { 1 };
        self.operands().map(|(name, layout, dtype)| passes(name) * layout.distinct() * dtype.bytes()).sum()
    }

    /// The memory that one set of operands takes.
    pub fn buffer_bytes(&self) -> usize {
        self.operands().map(|(_, layout, dtype)| layout.span() * dtype.bytes()).sum()
    }

    fn operands(&self) -> impl Iterator<Item = (&'static str, &Layout, DType)> {
        let inputs = [("b", &self.b, self.b_dtype()), ("bias", &self.bias, self.result_dtype())];
        let inputs = inputs.into_iter().filter_map(|(name, layout, dtype)| Some((name, layout.as_ref()?, dtype)));
        [("a", &self.a, self.dtype)].into_iter().chain(inputs).chain([("c", &self.c, self.out_dtype())])
    }
}

impl Layout {
    /// More elements than any machine holds, and few enough that no sum of sizes overflows.
    const MOST_ELEMENTS: f64 = 1e15;

    fn validate(&self) -> Result<()> {
        let Self { shape, strides, offset } = self;
        ensure!(shape.len() == strides.len(), "shape {shape:?} and strides {strides:?} differ in length");
        ensure!(!shape.contains(&0), "shape {shape:?} is empty, so there is nothing to time");
        let reach: f64 = shape.iter().zip(strides).map(|(&n, &stride)| (n - 1) as f64 * (stride as f64).abs()).sum();
        let count: f64 = shape.iter().map(|&n| n as f64).product();
        ensure!(count.max(*offset as f64 + reach) <= Self::MOST_ELEMENTS, "it is too large for any memory");
        let before = -self.reaches().filter(|&reach| reach < 0).sum::<isize>();
        ensure!(before as usize <= *offset, "strides {strides:?} need an offset of at least {before}");
        Ok(())
    }

    /// How far each axis moves from its first element to its last.
    fn reaches(&self) -> impl Iterator<Item = isize> {
        self.shape.iter().zip(&self.strides).map(|(&extent, &stride)| (extent - 1) as isize * stride)
    }

    /// The length of the least buffer that holds the view.
    pub fn span(&self) -> usize {
        self.offset + 1 + self.reaches().filter(|&reach| reach > 0).sum::<isize>() as usize
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    fn distinct(&self) -> usize {
        self.shape.iter().zip(&self.strides).filter(|&(_, &stride)| stride != 0).map(|(extent, _)| extent).product()
    }

    /// The place in the buffer of the element at `index`, an index into any shape that this one broadcasts to.
    pub fn position(&self, index: &[usize]) -> usize {
        let axes = self.shape.iter().zip(&self.strides).rev().zip(index.iter().rev());
        let steps = axes.map(|((&extent, &stride), &at)| if extent == 1 { 0 } else { at as isize * stride });
        self.offset.wrapping_add_signed(steps.sum())
    }
}
