//! Printing tensors like arrays.

use std::fmt;

use anystride_core::{Complex, Layout, with_element};

use crate::{DType, Result, Tensor, View, ViewMut};

/// A tensor with more elements than this shows only the ends of its long axes.
const MOST_IN_FULL: usize = 1000;
/// How many indices each end shows.
const EDGE: usize = 3;
/// While the ends come to more elements than this, leading axes show only their first index.
const MOST_SHOWN: usize = 10_000;

/// The indices of one axis that are printed: the first `head`, and as many at the end if `ends` is 2.
#[derive(Clone, Copy)]
struct Shown {
    extent: usize,
    head: usize,
    ends: usize,
}

fn shown(layout: &Layout) -> Vec<Shown> {
    let abridged = layout.count() > MOST_IN_FULL;
    let axis = |&extent: &usize| match abridged && extent > 2 * EDGE {
        true => Shown { extent, head: EDGE, ends: 2 },
        false => Shown { extent, head: extent, ends: 1 },
    };
    let mut axes: Vec<_> = layout.shape().iter().map(axis).collect();
    for leading in 0..axes.len() {
        if axes.iter().map(|axis| axis.head * axis.ends).product::<usize>() > MOST_SHOWN {
            axes[leading] = Shown { head: 1, ends: 1, ..axes[leading] };
        }
    }
    axes
}

/// The text of each element that is shown. They make one strided view, so only they leave the device.
fn texts(view: &View, axes: &[Shown], precision: Option<usize>) -> Result<Vec<String>> {
    let (shape, strides): (Vec<_>, Vec<_>) = (axes.iter().zip(view.strides()))
        .flat_map(|(axis, &stride)| [(axis.ends, (axis.extent - axis.head) as isize * stride), (axis.head, stride)])
        .filter(|&(extent, _)| extent > 1)
        .unzip();
    let view = view.relaid("printing", Layout::new(&shape, &strides))?;
    let text =
        |value: &dyn fmt::Debug| precision.map_or_else(|| format!("{value:?}"), |digits| format!("{value:.digits$?}"));
    let pair = |re: &dyn fmt::Debug, im: &dyn fmt::Debug| match text(im) {
        im if im.starts_with('-') => format!("{}{im}i", text(re)),
        im => format!("{}+{im}i", text(re)),
    };
    Ok(match view.dtype() {
        DType::Complex64 => view.to_vec::<Complex<f32>>()?.iter().map(|z| pair(&z.re, &z.im)).collect(),
        DType::Complex128 => view.to_vec::<Complex<f64>>()?.iter().map(|z| pair(&z.re, &z.im)).collect(),
        // A precision would cut the word short.
        DType::Bool => view.to_vec::<bool>()?.iter().map(bool::to_string).collect(),
        real => with_element!(real, T => view.to_vec::<T>()?.iter().map(|value| text(value)).collect()),
    })
}

/// Writes the axes from `depth` on in brackets, with `texts` as their elements.
fn nest(f: &mut fmt::Formatter<'_>, axes: &[Shown], depth: usize, texts: &[String], width: usize) -> fmt::Result {
    let Some(&Shown { extent, head, ends }) = axes.get(depth) else {
        return write!(f, "{:>width$}", texts[0]);
    };
    let separator = match axes.len() - depth - 1 {
        0 => ", ".to_owned(),
        inner => format!(",{}{}", "\n".repeat(inner.min(2)), " ".repeat(depth + 1)),
    };
    f.write_str("[")?;
    for (position, part) in texts.chunks(texts.len() / (head * ends)).enumerate() {
        if position > 0 {
            f.write_str(&separator)?;
        }
        nest(f, axes, depth + 1, part, width)?;
        if position + 1 == head && head * ends < extent {
            write!(f, "{separator}...")?;
        }
    }
    f.write_str("]")
}

/// Prints the elements in nested brackets, waiting for the device. A precision, as in `{:.3}`, applies to each, and a
/// large tensor shows only the ends of its axes.
impl fmt::Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.form.layout.is_empty() {
            return f.write_str("[]");
        }
        let axes = shown(&self.form.layout);
        match texts(self, &axes, f.precision()) {
            Ok(texts) => {
                let width = texts.iter().map(String::len).chain(f.width()).max().unwrap_or(0);
                nest(f, &axes, 0, &texts, width)
            }
            // `to_string` would panic on a `fmt::Error`.
            Err(cause) => write!(f, "<unreadable: {cause}>"),
        }
    }
}

/// Prints the elements, then the dtype, shape, strides and device.
impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)?;
        write!(f, ", {} with strides {:?} on {}", self.form, self.strides(), self.device())
    }
}

macro_rules! print_as_view {
    ($($format:ident for $type:ty),*) => {$(
        /// Prints as its [`View`] does.
        impl fmt::$format for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$format::fmt(&self.view(), f)
            }
        }
    )*};
}

print_as_view!(Display for Tensor, Debug for Tensor, Display for ViewMut<'_>, Debug for ViewMut<'_>);
