//! One set of a case's operands, on the device.

use anystride::{Device, Result, Tensor, View, ViewMut};
use anystride_core::{Storage, with_element};

use super::case::{Case, Layout};
use super::data::{Data, Drawn, Role, Wide};

/// The buffers. Each holds at least its layout's span, and is only used on the queue that it was made on.
pub struct Operands {
    a: Tensor,
    b: Option<Tensor>,
    bias: Option<Tensor>,
    c: Tensor,
}

pub struct Views<'a> {
    pub a: View<'a>,
    pub b: Option<View<'a>>,
    pub bias: Option<View<'a>>,
    pub c: ViewMut<'a>,
}

impl Operands {
    /// An output that is not to be read starts as NaN, so that reading it, or leaving it unwritten, shows.
    pub fn new(case: &Case, device: &Device, data: &Data) -> Result<Self> {
        let random = |layout: &Layout, role, dtype| repeat(device, &data.cycle(role, dtype)?.device, layout.span());
        let out = case.out_dtype();
        Ok(Self {
            a: random(&case.a, Role::A, case.dtype)?,
            b: case.b.as_ref().map(|b| random(b, Role::B, case.b_dtype())).transpose()?,
            bias: case.bias.as_ref().map(|bias| random(bias, Role::Addend, case.result_dtype())).transpose()?,
            c: if out.is_float() && !case.reads_c() {
                with_element!(out, T => Tensor::full(device, &[case.c.span()], T::from_normal([f64::NAN; 2])))?
            } else {
                random(&case.c, Role::Addend, out)?
            },
        })
    }

    pub fn views(&mut self, case: &Case) -> Result<Views<'_>> {
        assert!(case.c.span() <= self.c.shape().iter().product(), "the operands are another case's");
        let first = self.c.as_mut_ptr().wrapping_byte_add(case.c.offset * self.c.dtype().bytes());
        let factor = |buffer, layout, conj| view(buffer, layout).map(|view| if conj { view.conj() } else { view });
        Ok(Views {
            a: factor(&self.a, &case.a, case.conj[0])?,
            b: self.b.as_ref().zip(case.b.as_ref()).map(|(b, layout)| factor(b, layout, case.conj[1])).transpose()?,
            bias: self.bias.as_ref().zip(case.bias.as_ref()).map(|(bias, at)| view(bias, at)).transpose()?,
            // SAFETY: the layout lies in the buffer, which is borrowed exclusively, and outlives queued work (see Drop).
            c: unsafe {
                ViewMut::from_raw_parts(self.c.device(), first, self.c.dtype(), &case.c.shape, &case.c.strides)
            }?,
        })
    }

    /// Downloads some elements of the output's buffer, in row-major order.
    pub fn fetch(&self, part: &Layout) -> Result<Vec<Wide>> {
        let part = view(&self.c, part)?;
        with_element!(part.dtype(), T => Ok(part.to_vec::<T>()?.into_iter().map(Drawn::widen).collect()))
    }
}

impl Drop for Operands {
    fn drop(&mut self) {
        // Work on raw views is not recorded on the buffers. If the wait fails, the device runs nothing more.
        let _ = self.c.device().synchronize();
    }
}

/// A buffer of at least `length` elements that repeats `cycle`, made by one copy.
fn repeat(device: &Device, cycle: &Tensor, length: usize) -> Result<Tensor> {
    let period = cycle.shape()[0];
    let source = if length <= period {
        cycle.view().narrow(0, 0, length)?
    } else {
        cycle.view().broadcast_to(&[length.div_ceil(period), period])?
    };
    anystride::copy(source).on(device).eval()
}

fn view<'a>(buffer: &'a Tensor, layout: &Layout) -> Result<View<'a>> {
    assert!(layout.span() <= buffer.shape().iter().product(), "the operands are another case's");
    let first = buffer.as_ptr().wrapping_byte_add(layout.offset * buffer.dtype().bytes());
    // SAFETY: the layout lies in the buffer, which is borrowed for 'a, and outlives queued work (see Drop).
    unsafe { View::from_raw_parts(buffer.device(), first, buffer.dtype(), &layout.shape, &layout.strides) }
}
