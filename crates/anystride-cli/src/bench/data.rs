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
use anystride_core::{Complex, Storage, f8e4m3, f8e5m2, with_element};
use fastrand::Rng;
use half::{bf16, f16};
use rayon::prelude::*;

/// Any element, on the host.
pub type Wide = Complex<f64>;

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
    pub host: Vec<Wide>,
    pub device: Tensor,
}

impl Cycle {
    /// The value at a position of an operand's buffer.
    pub fn at(&self, position: usize) -> Wide {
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
        let cycle = Arc::new(with_element!(dtype, T => draw::<T>(&self.device, role, dtype.is_complex()))?);
        cycles.insert((role, dtype), cycle.clone());
        Ok(cycle)
    }
}

fn draw<T: Drawn>(device: &Device, role: Role, is_complex: bool) -> Result<Cycle> {
    let period = role as usize;
    let (mut host, mut elements) = (vec![Wide::ZERO; period + 1], vec![T::from_normal([0.0; 2]); period + 1]);
    host.par_chunks_mut(CHUNK).zip(elements.par_chunks_mut(CHUNK)).enumerate().for_each(|(chunk, (host, elements))| {
        let mut random = Rng::with_seed((period * period + chunk) as u64);
        // An index, not iterators, which cost several times as much in a build without optimisation.
        let mut at = 0;
        while at < host.len() {
            let first = normal_pair(&mut random);
            let second = if is_complex { normal_pair(&mut random) } else { [first[1], 0.0] };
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
    /// The element that stands for two standard normal values, of which a real type takes the first.
    fn from_normal(pair: [f64; 2]) -> Self;
    fn widen(self) -> Wide;
}

macro_rules! drawn {
    ($($element:ty: |$pair:pat_param| $drawn:expr, |$value:ident| $widened:expr;)*) => {$(
        impl Drawn for $element {
            fn from_normal($pair: [f64; 2]) -> Self {
                $drawn
            }

            fn widen(self) -> Wide {
                let $value = self;
                let (re, im) = $widened;
                Wide { re, im }
            }
        }
    )*};
}

// Integers are scaled as in bench/cases.py: few enough bits that their sums are exact in an f64.
drawn! {
    bool: |[x, _]| x > 0.0, |x| (x.into(), 0.0);
    u8: |[x, _]| (128.0 + 32.0 * x).round() as u8, |x| (x.into(), 0.0);
    u16: |[x, _]| (1000.0 + 250.0 * x).round() as u16, |x| (x.into(), 0.0);
    u32: |[x, _]| (1000.0 + 250.0 * x).round() as u32, |x| (x.into(), 0.0);
    u64: |[x, _]| (1000.0 + 250.0 * x).round() as u64, |x| (x as f64, 0.0);
    i8: |[x, _]| (32.0 * x).round() as i8, |x| (x.into(), 0.0);
    i16: |[x, _]| (1000.0 * x).round() as i16, |x| (x.into(), 0.0);
    i32: |[x, _]| (1000.0 * x).round() as i32, |x| (x.into(), 0.0);
    i64: |[x, _]| (1000.0 * x).round() as i64, |x| (x as f64, 0.0);
    f8e4m3: |[x, _]| Self::from_f32(x as f32), |x| (x.to_f32().into(), 0.0);
    f8e5m2: |[x, _]| Self::from_f32(x as f32), |x| (x.to_f32().into(), 0.0);
    f16: |[x, _]| Self::from_f64_const(x), |x| (x.to_f64_const(), 0.0);
    bf16: |[x, _]| Self::from_f64_const(x), |x| (x.to_f64_const(), 0.0);
    f32: |[x, _]| x as f32, |x| (x.into(), 0.0);
    f64: |[x, _]| x, |x| (x, 0.0);
    Complex<f32>: |[re, im]| Self::new(re as f32, im as f32), |z| (z.re.into(), z.im.into());
    Complex<f64>: |[re, im]| Self::new(re, im), |z| (z.re, z.im);
}
