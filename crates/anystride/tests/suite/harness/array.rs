//! Operands of any dtype and layout on a device.

use anystride::{DType, Device, Op, Result, Tensor, View, ViewMut, internal};
use testkit::{Buffer, Case, Data, Layout, Number, Type};

/// The library's name for a type.
pub fn dtype_of(dtype: Type) -> DType {
    dtype.to_string().parse().unwrap()
}

/// A buffer on a device, seen through a layout. It moves as bytes, so no kernel under test touches it on the way.
pub struct Array {
    bytes: Tensor,
    dtype: Type,
    layout: Layout,
    conjugated: bool,
    /// The bytes before the buffer. With them, some complex arrays are aligned only as their parts are.
    skew: usize,
}

impl Array {
    /// Copies a buffer to a device.
    pub fn upload(device: &Device, buffer: &Buffer, layout: &Layout) -> Result<Self> {
        assert!(layout.len * buffer.dtype.bytes() <= buffer.bytes.len(), "{layout} leaves its buffer");
        let skew = if buffer.dtype.is_complex() && layout.offset % 2 == 1 && layout.len % 2 == 1 {
            buffer.dtype.bytes() / 2
        } else {
            0
        };
        let bytes =
            Tensor::from_slice(device, &[skew + buffer.bytes.len()], &[&[0; 8][..skew], &buffer.bytes].concat())?;
        Ok(Self { bytes, dtype: buffer.dtype, layout: layout.clone(), conjugated: false, skew })
    }

    /// A case's output before the call.
    pub fn output(device: &Device, case: &Case, data: &Data) -> Result<Self> {
        Ok(Self::upload(device, &data.out, &case.out)?.conj_if(case.out_conjugated))
    }

    /// The same buffer, with views that are conjugated or not.
    pub fn conj_if(self, conjugated: bool) -> Self {
        Self { conjugated, ..self }
    }

    /// A row-major array that repeats `values` until it is full.
    pub fn new<T: Into<Number> + Copy>(device: &Device, dtype: Type, shape: &[usize], values: &[T]) -> Self {
        let layout = Layout::dense(shape);
        let mut next = values.iter().map(|&value| value.into());
        let mut buffer = Buffer::filled(dtype, &Layout::dense(&[values.len()]), &mut || next.next().unwrap());
        buffer.bytes = buffer.bytes.repeat(layout.len.div_ceil(values.len()));
        buffer.bytes.truncate(layout.len * dtype.bytes());
        Self::upload(device, &buffer, &layout).unwrap()
    }

    /// A row-major array of NaNs, or of an unlikely integer.
    pub fn guards(device: &Device, dtype: Type, shape: &[usize]) -> Self {
        let layout = Layout::dense(shape);
        Self::upload(device, &Buffer::guards(dtype, layout.len), &layout).unwrap()
    }

    /// The same buffer through another layout.
    pub fn seen_as(self, shape: &[usize], strides: &[isize], offset: usize) -> Self {
        let least = Layout::placed(shape, strides.to_vec(), 0, 0).offset;
        let layout = Layout::placed(shape, strides.to_vec(), offset - least, 0);
        assert!(layout.len * self.dtype.bytes() <= self.bytes.shape()[0], "{layout} leaves its buffer");
        Self { layout, ..self }
    }

    pub fn view(&self) -> View<'_> {
        let Layout { shape, strides, offset, .. } = &self.layout;
        let first = self.bytes.as_ptr().wrapping_add(self.skew + offset * self.dtype.bytes());
        // SAFETY: the layout lies within `bytes`, which is freed on the view's own queue, after the work on it.
        let view = unsafe { View::from_raw_parts(self.bytes.device(), first, dtype_of(self.dtype), shape, strides) };
        if self.conjugated { view.unwrap().conj() } else { view.unwrap() }
    }

    pub fn view_mut(&mut self) -> Result<ViewMut<'_>> {
        let Layout { shape, strides, offset, .. } = &self.layout;
        let first = self.bytes.as_mut_ptr().wrapping_add(self.skew + offset * self.dtype.bytes());
        // SAFETY: as in `view`, and the borrow is exclusive.
        let view =
            unsafe { ViewMut::from_raw_parts(self.bytes.device(), first, dtype_of(self.dtype), shape, strides) }?;
        Ok(if self.conjugated { view.conj() } else { view })
    }

    /// The whole buffer, once the device has finished with it.
    pub fn download(&self) -> Result<Buffer> {
        Ok(Buffer { dtype: self.dtype, bytes: self.bytes.to_vec()?[self.skew..].into() })
    }

    /// The elements in row-major order.
    pub fn elements(&self) -> Vec<Number> {
        self.download().unwrap().gather(&self.layout).collect()
    }
}

/// The elements that an operation writes over a copy of `before`, with each plan that takes it, and that plan's text.
pub fn under_each_plan(op: &Op<'_>, before: &Array) -> Vec<(String, Vec<Number>)> {
    let device = before.bytes.device();
    let usual = internal::plan_name(op, &before.view()).unwrap();
    let others = internal::plans(device).iter().map(|&plan| (plan, internal::prefer(op.clone(), plan)));
    let others =
        others.filter(|(plan, op)| *plan != usual && internal::plan_name(op, &before.view()).unwrap() == *plan);
    let buffer = before.download().unwrap();
    let run = |op: Op<'_>| {
        let mut out = Array::upload(device, &buffer, &before.layout).unwrap();
        let plan = format!("on {device}: {}", op.explain(out.view()).unwrap());
        op.write_to(out.view_mut().unwrap()).unwrap_or_else(|error| panic!("{error:?}\n{plan}"));
        (plan, out.elements())
    };
    [op.clone()].into_iter().chain(others.map(|(_, op)| op)).map(run).collect()
}

/// Asserts that with each plan an operation turns `before` into repeats of `want`. The sign of a zero counts only
/// where `want` is written as a real float.
#[track_caller]
pub fn assert_writes<T: Into<Number> + Copy>(op: &Op<'_>, before: &Array, want: &[T]) {
    let same = |got: Number, want: Number| match (got, want) {
        (Number::Float(got), Number::Float(want)) => got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan(),
        (Number::Float(got), Number::Int(want)) => got == want as f64,
        (Number::Complex(re, im), _) => {
            [(re, want.float()), (im, want.imag())].iter().all(|(x, y)| x == y || x.is_nan() && y.is_nan())
        }
        _ => got == want,
    };
    let mut faults = String::new();
    for (plan, got) in under_each_plan(op, before) {
        assert!(got.len().is_multiple_of(want.len()), "{} elements are not repeats of {}", got.len(), want.len());
        let pairs = got.iter().zip(want.iter().cycle()).map(|(&got, &want)| (got, want.into())).enumerate();
        let wrong: Vec<_> = pairs.filter(|&(_, (got, want))| !same(got, want)).collect();
        if !wrong.is_empty() {
            let (count, first) = (wrong.len(), &wrong[..wrong.len().min(6)]);
            faults += &format!("\n{count} of {} wrong {plan}\n  (position, (got, want)): {first:?}", got.len());
        }
    }
    assert!(faults.is_empty(), "{} {}{faults}", before.dtype, before.layout);
}
