//! Numeric rule 10 for reads: on the CPU, nothing beyond an operand's own elements is touched.
//!
//! Each input lies against a page that may not be read, so a vector load that runs over its end kills the process.

use anystride::{Device, View, internal};
use testkit::{Buffer, Case, Data, Family, Layout, Spacing, Type, judge};

use crate::harness::{Array, Place, dtype_of, operation, seed_of};

/// A multiple of every system's page size.
const PAGE: usize = 1 << 16;

/// A copy of a buffer in a mapping of its own, between two forbidden pages and touching one of them.
struct Fenced<'a> {
    mapping: *mut u8,
    len: usize,
    start: usize,
    dtype: Type,
    layout: &'a Layout,
}

impl<'a> Fenced<'a> {
    fn new(buffer: &Buffer, layout: &'a Layout, at_the_end: bool) -> Self {
        let (size, room) = (buffer.bytes.len(), buffer.bytes.len().next_multiple_of(PAGE));
        let (len, start) = (room + 2 * PAGE, PAGE + if at_the_end { room - size } else { 0 });
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new, and the copy goes to the pages that have just been opened.
        let mapping = unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), len, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(mapping.byte_add(PAGE), room, libc::PROT_READ | libc::PROT_WRITE), 0);
            mapping.cast::<u8>().add(start).copy_from(buffer.bytes.as_ptr(), size);
            mapping.cast()
        };
        Self { mapping, len, start, dtype: buffer.dtype, layout }
    }

    fn view(&self, device: &Device) -> View<'_> {
        let Layout { shape, strides, offset, .. } = self.layout;
        let first = self.mapping.wrapping_add(self.start + offset * self.dtype.bytes());
        // SAFETY: the layout lies within the copy, which outlives the view.
        unsafe { View::from_raw_parts(device, first, dtype_of(self.dtype), shape, strides) }.unwrap()
    }
}

impl Drop for Fenced<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the whole of the mapping, and no view of it is left.
        unsafe { libc::munmap(self.mapping.cast(), self.len) };
    }
}

fn check(case: &Case, at_the_end: bool) {
    let data = Data::draw(case);
    let layouts = case.inputs.iter().map(Some).chain([case.addend.as_ref()]).map(|input| input?.layout.as_ref());
    let buffers = data.inputs.iter().chain([&data.addend]).zip(layouts);
    let fenced: Vec<_> =
        buffers.map(|(buffer, layout)| Some(Fenced::new(buffer.as_ref()?, layout?, at_the_end))).collect();
    let mut outputs = Vec::new();
    for device in Place::cpu().devices() {
        for &plan in internal::plans(device) {
            let op =
                operation(case, Some(plan), fenced.iter().map(|input| Some(input.as_ref()?.view(device))).collect());
            let mut out = Array::output(device, case, &data).unwrap();
            op.write_to(out.view_mut().unwrap()).unwrap();
            outputs.push(out.download().unwrap());
        }
    }
    for verdict in judge(case, &data, &outputs) {
        verdict.unwrap_or_else(|fault| panic!("{case}\n  {fault}"));
    }
}

#[test]
fn the_cpu_reads_nothing_beyond_an_operand() {
    use Family::*;
    let families =
        [(SmallMap, 40), (SmallProduct, 80), (Convert, 8), (Transpose, 4), (Gemv, 4), (ManyTiny, 4), (Tiles, 2)];
    for dtype in [Type::I8, Type::BF16, Type::F32, Type::F64, Type::C64, Type::C128, Type::Bool] {
        for (family, cases) in families {
            for (slot, spacing) in (0..cases).zip(Spacing::ALL.into_iter().rev().cycle()) {
                let case = Case::draw(family, dtype, spacing, (seed_of(family, dtype) << 8) + slot);
                // With --nocapture, the last case printed is the one that crashed.
                println!("{case}");
                check(&case, slot % 5 != 4);
            }
        }
    }
}
