//! What some problems have beyond affine modes: groups, arrays of pointers, and scales.
//!
//! It stands beside the modes, so that ordinary problems and their kernels carry no strides for it.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Binding, DType, Formula, Mode, Modes, Operand, Problem};

/// How many indices along an axis share a blocked scale.
pub const SCALE_BLOCK: usize = 128;

/// The rest of a [`Problem`]. Each says what [`Operands::extra`](crate::Operands::extra) points to.
///
/// Such a problem keeps only invariants 5, 6 and 8. A product has exactly one mode each in m, n and k. No extent is 0,
/// but it may be 1, and the mode's strides are then 0. Any stride may be negative, and an input's may be 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extra {
    /// One role is cut into groups by the running totals at `extra[0]`. There is no batch.
    Groups(Groups),
    /// `a`, `b` and `out` point to arrays of this many pointers, and the modes describe one member. An addend is the
    /// output. There is no batch. Only a GPU takes it.
    Pointers(usize),
    /// Each element of `a` is multiplied by its f32 at `extra[0]`, and each of `b` by its f32 at `extra[1]`.
    ///
    /// Each input is fp8 or i8, with a scale or without, or else a half type without one; at most one is a half type.
    /// The formula runs in f32, and the addend and the output are f16, bf16 or f32.
    Scales([Option<Scale>; 2]),
    /// A [`Value::Convert`](crate::Value::Convert) from f16, bf16 or f32 to fp8 or i8 that also writes f32 scales at
    /// `extra[0]`. Its modes are sorted by the size of `a`'s stride.
    ///
    /// With `top` the output's [largest](largest_quantized) value, a scale is the largest magnitude among its elements
    /// divided by `top`, but at least `f32::MIN_POSITIVE`; 1 if all are zero; and NaN if any is NaN. An element becomes
    /// the nearest to the f32 quotient of it and its scale, ties to even. For i8, NaN gives 0.
    Quantize(Scale),
}

/// The role along which a product's groups follow each other. Its mode has their total extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are the roles of these names")]
pub enum Cut {
    M,
    N,
    K,
}

/// The groups of a product. Each has the indices from the end before it, or 0, up to its own end.
///
/// Along m and n, the output after the last end has an absent value, and so has an empty group along k. No input is
/// read for those. A CPU refuses an end below the one before it or above the extent, and a GPU clamps it between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Groups {
    /// Which role is cut.
    pub cut: Cut,
    /// Their number, and the strides from one to the next. Those of the operands that are cut are 0.
    pub each: Mode,
    /// The dtype of the ends: i32 or i64.
    pub ends: DType,
    /// The stride of the ends.
    pub ends_stride: isize,
}

/// How a scale moves along each of a problem's [`modes`](Problem::modes): the batch, then m, n and k.
pub type Scale = SmallVec<[ScaleAxis; 4]>;

/// How a scale moves along one mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ScaleAxis {
    /// In elements. It is 0 if the whole axis shares one scale.
    pub stride: isize,
    /// Whether it takes that stride only once in [`SCALE_BLOCK`] indices. The stride is then not 0.
    pub blocked: bool,
}

impl ScaleAxis {
    /// The offset of an index's scale.
    #[inline]
    pub fn offset(self, index: usize) -> isize {
        (if self.blocked { index / SCALE_BLOCK } else { index }) as isize * self.stride
    }
}

/// The value to which `quantize` takes a block's largest magnitude, if it takes the dtype.
pub fn largest_quantized(dtype: DType) -> Option<f32> {
    match dtype {
        DType::F8E4M3 => Some(448.0),
        DType::F8E5M2 => Some(57344.0),
        DType::I8 => Some(127.0),
        _ => None,
    }
}

/// The normal form of a description with an [`Extra`], whose output is not empty and whose value is not absent.
///
/// `roles` are m, n and k for a product, and none otherwise. A scale has an axis for each of `batch` and `roles`.
pub fn normalise_extra(formula: Formula, batch: &[Mode], roles: &[Mode], mut extra: Extra) -> (Problem, Binding) {
    let (formula, binding) = Binding::unconjugated(Formula { gram: false, ..formula });
    let tidy = |mode: &Mode| {
        let stride =
            |operand| if mode.extent > 1 && formula.dtype(operand).is_some() { mode.stride(operand) } else { 0 };
        Mode::new(mode.extent, Operand::ALL.map(stride))
    };
    let scales = match &mut extra {
        Extra::Scales([a, b]) => [a.as_mut(), b.as_mut()],
        Extra::Quantize(scale) => [Some(scale), None],
        Extra::Groups(groups) => {
            groups.each = tidy(&groups.each);
            [None, None]
        }
        Extra::Pointers(_) => [None, None],
    };
    let along = |(index, mode): (usize, &Mode)| {
        let axis = |scale: &Option<&mut Scale>| {
            scale.as_ref().map(|scale| scale[index]).filter(|axis| mode.extent > 1 && axis.stride != 0)
        };
        Scaled { mode: tidy(mode), axes: scales.each_ref().map(|scale| axis(scale).unwrap_or_default()) }
    };
    let mut batch: Vec<_> = batch.iter().chain(roles).enumerate().map(along).collect();
    let mut roles = batch.split_off(batch.len() - roles.len());

    batch.retain(|scaled| scaled.mode.extent > 1);
    batch.sort_by_key(|Scaled { mode, .. }| if roles.is_empty() { mode.a } else { mode.out }.unsigned_abs());
    batch.dedup_by(|next, scaled| scaled.absorbs(next));
    if let [m, n, _] = &mut roles[..] {
        // A stack of matrices times one shared matrix is one product.
        let shares =
            |scaled: &Scaled, input: Operand| scaled.mode.stride(input) == 0 && scaled.axes[input as usize].stride == 0;
        batch.retain(|next| {
            !(shares(next, Operand::B) && m.absorbs(next) || shares(next, Operand::A) && n.absorbs(next))
        });
    }

    for (side, scale) in scales.into_iter().enumerate().filter_map(|(side, scale)| Some((side, scale?))) {
        *scale = batch.iter().chain(&roles).map(|scaled| scaled.axes[side]).collect();
    }
    let [m, n, k] = [0, 1, 2].map(|role| roles.get(role).map(|scaled| scaled.mode).into_iter().collect::<Modes>());
    let batch = batch.iter().map(|scaled| scaled.mode).collect();
    (Problem { formula, batch, m, n, k, extra: Some(Arc::new(extra)) }, binding)
}

/// A mode, and how each input's scale moves along it.
#[derive(Clone, Copy)]
struct Scaled {
    mode: Mode,
    axes: [ScaleAxis; 2],
}

impl Scaled {
    /// Joins the next mode to this one if it continues into it, and says whether it did.
    fn absorbs(&mut self, next: &Self) -> bool {
        let extent = self.mode.extent;
        let continues = |(ours, theirs): (&ScaleAxis, &ScaleAxis)| {
            let steps = if ours.blocked { extent / SCALE_BLOCK } else { extent };
            let is_whole = !ours.blocked || extent.is_multiple_of(SCALE_BLOCK);
            is_whole && !theirs.blocked && ours.stride.checked_mul(steps as isize) == Some(theirs.stride)
        };
        if extent == 1 {
            *self = *next;
        } else if self.mode.continues_into(&next.mode) && self.axes.iter().zip(&next.axes).all(continues) {
            self.mode.extent *= next.mode.extent;
        } else {
            return false;
        }
        true
    }
}

impl fmt::Display for Extra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Groups(Groups { cut, each, .. }) => {
                write!(f, "{} groups along {}", each.extent, ["m", "n", "k"][*cut as usize])
            }
            Self::Pointers(count) => write!(f, "{count} members by pointer"),
            Self::Scales(_) => f.write_str("scaled"),
            Self::Quantize(_) => f.write_str("quantized"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn a_stack_times_shared_weights_is_one_product_where_its_scales_allow() {
        let formula = Formula::plain(Value::Product, DType::F8E4M3, DType::BF16);
        let rows = |m: usize, blocked, between| {
            let batch = [Mode::new(5, [16 * m as isize, 0, 0, 3 * m as isize])];
            let roles = [Mode::new(m, [16, 0, 0, 3]), Mode::new(3, [0, 16, 0, 1]), Mode::new(16, [1, 1])];
            let axes = [(between, false), (1, blocked), (0, false), (0, false)];
            let scale = axes.map(|(stride, blocked)| ScaleAxis { stride, blocked }).into();
            normalise_extra(formula, &batch, &roles, Extra::Scales([Some(scale), None])).0.m[0].extent
        };
        assert_eq!([rows(1, false, 7), rows(4, false, 4), rows(256, true, 2)], [5, 20, 1280]);
        assert_eq!([rows(4, false, 5), rows(200, true, 1), rows(200, true, 2)], [4, 200, 200]);
    }
}
