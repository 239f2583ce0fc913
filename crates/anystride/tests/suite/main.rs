//! The library against `testkit`'s oracle, through the public API, on every device.
//!
//! A test with `gpu::` in its name needs a GPU, and is ignored unless `--include-ignored` asks for it.
//! `ANYSTRIDE_TEST_SEED` draws other cases, and `ANYSTRIDE_TEST_SCALE` multiplies their number.

#[macro_use]
mod harness;

mod accuracy;
mod complex;
mod conversion;
mod cpu;
#[cfg(unix)]
mod fenced;
#[cfg(feature = "cuda")]
mod gpu;
mod gram;
mod groups;
mod known_faults;
mod networks;
mod promotion;
mod refusals;
mod rules;
mod scales;
