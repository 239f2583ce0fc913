//! The random values that operands are filled with.
//!
//! An operand repeats one cycle of about a million values, so the host knows any element of a huge operand without a
//! download. Each role has its own values and its own prime period. No stride or power of two is a multiple of a
//! period, so a wrong offset finds another value; and no pair from `a` and `b` comes twice in a sum, so a long sum
//! grows as it would on data without repeats.

use std::collections::HashMap;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex, PoisonError};

use anystride::{DType, Device, Element, Result, Tensor};
use fastrand::Rng;
use half::{bf16, f16};
use rayon::prelude::*;

/// Evaluates an expression with a type alias for the element of a dtype that can be drawn.
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_element!(@arms $dtype, $T, $body, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64, F16 half::f16, BF16 half::bf16, F32 f32, F64 f64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $element:ty),*) => {
        match $dtype {
            $(anystride::DType::$variant => {
                type $T = $element;
                $body
            })*
            other => anystride_core::fail!(DType, "no case can be timed in {other}"),
        }
    };
}
pub(super) use with_element;

/// Values that one task draws. It is even, since they come in pairs.
const CHUNK: usize = 1 << 14;

/// Each role's number is its period.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    A = 1_048_573,
    B = 1_048_571,
    Addend = 1_048_559,
}

/// One period of an operand's values, the same on the host and on the device.
pub struct Cycle {
    pub host: Vec<f64>,
    pub device: Tensor,
}

impl Cycle {
    /// The value at a position of an operand's buffer.
    pub fn at(&self, position: usize) -> f64 {
        self.host[position % self.host.len()]
    }
}

/// Makes each cycle when it is first needed.
pub struct Data {
    device: Device,
    cycles: Mutex<HashMap<(Role, DType), Arc<Cycle>>>,
}

impl Data {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), cycles: Mutex::default() }
    }

    pub fn cycle(&self, role: Role, dtype: DType) -> Result<Arc<Cycle>> {
        let mut cycles = self.cycles.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cycle) = cycles.get(&(role, dtype)) {
            return Ok(cycle.clone());
        }
        let cycle = Arc::new(with_element!(dtype, T => draw::<T>(&self.device, role))?);
        cycles.insert((role, dtype), cycle.clone());
        Ok(cycle)
    }
}

fn draw<T: Drawn>(device: &Device, role: Role) -> Result<Cycle> {
    let period = role as usize;
    let (mut host, mut elements) = (vec![0.0; period + 1], vec![T::from_normal(0.0); period + 1]);
    host.par_chunks_mut(CHUNK).zip(elements.par_chunks_mut(CHUNK)).enumerate().for_each(|(chunk, (host, elements))| {
        let mut random = Rng::with_seed((period * period + chunk) as u64);
        // An index, not iterators, which cost several times as much in a build without optimisation.
        let mut at = 0;
        while at < host.len() {
            let [first, second] = normal_pair(&mut random);
            (elements[at], elements[at + 1]) = (T::from_normal(first), T::from_normal(second));
            (host[at], host[at + 1]) = (elements[at].widen(), elements[at + 1].widen());
            at += 2;
        }
    });
    host.truncate(period);
    Ok(Cycle { host, device: Tensor::from_slice(device, &[period], &elements[..period])? })
}

/// Two independent standard normal values, by the Box-Muller transform.
fn normal_pair(random: &mut Rng) -> [f64; 2] {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    let (sine, cosine) = (TAU * random.f64()).sin_cos();
    [radius * cosine, radius * sine]
}

/// An element type as the benchmark draws and reads it.
pub trait Drawn: Element + Copy + Send + Sync {
    /// The element that stands for a standard normal value.
    fn from_normal(value: f64) -> Self;
    fn widen(self) -> f64;
}

macro_rules! drawn {
    ($($element:ty: $from_normal:expr, $widen:expr;)*) => {$(
        impl Drawn for $element {
            fn from_normal(value: f64) -> Self {
                $from_normal(value)
            }

            fn widen(self) -> f64 {
                $widen(self)
            }
        }
    )*};
}

// Integers are scaled as in bench/peers.py: few enough bits that their sums are exact in an f64.
drawn! {
    u8: |x: f64| (128.0 + 32.0 * x).round() as u8, f64::from;
    i8: |x: f64| (32.0 * x).round() as i8, f64::from;
    i16: |x: f64| (1000.0 * x).round() as i16, f64::from;
    i32: |x: f64| (1000.0 * x).round() as i32, f64::from;
    i64: |x: f64| (1000.0 * x).round() as i64, |x| x as f64;
    f16: f16::from_f64_const, f16::to_f64_const;
    bf16: bf16::from_f64_const, bf16::to_f64_const;
    f32: |x| x as f32, f64::from;
    f64: |x| x, |x| x;
}
