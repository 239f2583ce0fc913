//! What an operation reads.

use crate::View;
use crate::form::Form;

/// Stands for the output's old contents, as an addend or as a map's input.
///
/// ```
/// use anystride::{Device, InPlace, Tensor};
///
/// let mut x = Tensor::from_slice(&Device::best()?, &[2], &[-1f32, 2.])?;
/// anystride::abs(InPlace).alpha(10).write_to(&mut x)?;
/// assert_eq!(x.to_vec::<f32>()?, [10., 20.]);
/// # Ok::<(), anystride::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// An addend or a map's input: [`InPlace`], or anything that converts into a [`View`].
///
/// Operations convert their arguments themselves. Name this type only to choose between the two at run time.
#[derive(Clone, Debug)]
pub struct Input<'a>(pub(crate) Option<View<'a>>);

impl<'a> Input<'a> {
    /// The view that it stands for in a call that writes `out`.
    #[inline]
    pub(crate) fn or<'s>(&'s self, out: &'s View<'a>) -> &'s View<'a> {
        self.0.as_ref().unwrap_or(out)
    }

    /// Whether it has `form` in a call whose output, if that exists already, has the form `out`.
    #[inline(always)]
    pub(crate) fn has_form(&self, form: &Form, out: Option<&Form>) -> bool {
        self.0.as_ref().map(|view| &view.form).or(out) == Some(form)
    }
}

conversions!(Input: InPlace => |_| Input(None));

impl<'a, V: Into<View<'a>>> From<V> for Input<'a> {
    #[inline]
    fn from(view: V) -> Self {
        Self(Some(view.into()))
    }
}

/// The inputs of one operation. One or two need no allocation.
///
/// A `SmallVec` would make [`Op`](crate::Op) invariant in its lifetime, and hold its borrows to the end of the scope.
#[derive(Clone)]
pub enum Inputs<'a> {
    One([Input<'a>; 1]),
    Two([Input<'a>; 2]),
    Any(Vec<Input<'a>>),
}

impl<'a> Inputs<'a> {
    #[inline]
    pub fn as_slice(&self) -> &[Input<'a>] {
        match self {
            Self::One(inputs) => inputs,
            Self::Two(inputs) => inputs,
            Self::Any(inputs) => inputs,
        }
    }
}

impl<'a> FromIterator<Input<'a>> for Inputs<'a> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Input<'a>>>(inputs: I) -> Self {
        let mut inputs = inputs.into_iter();
        let Some(a) = inputs.next() else { return Self::Any(Vec::new()) };
        let Some(b) = inputs.next() else { return Self::One([a]) };
        let Some(c) = inputs.next() else { return Self::Two([a, b]) };
        Self::Any([a, b, c].into_iter().chain(inputs).collect())
    }
}
