//! Conversions between every two dtypes, against exact arithmetic on the values.

use anystride_core::{Alpha, Class, DType, Formula, Mode, Number, Operands, Storage, Value, normalise};
use anystride_cpu::Queue;

/// A float's stored bits of significand, its exponent's bias, and the code of its largest finite number.
fn format(dtype: DType) -> (u32, i32, u64) {
    match dtype {
        DType::F8E4M3 => (3, 7, 0x7e),
        DType::F8E5M2 => (2, 15, 0x7b),
        DType::F16 => (10, 15, 0x7bff),
        DType::BF16 => (7, 127, 0x7f7f),
        DType::F32 => (23, 127, 0x7f7f_ffff),
        _ => (52, 1023, 0x7fef_ffff_ffff_ffff),
    }
}

/// A number's sign, and its magnitude as `whole * 2^power`. An infinity is larger than any other, and NaN is `None`.
type Exact = Option<(bool, u128, i32)>;

fn decode(dtype: DType, code: u64) -> Exact {
    let unused = 64 - dtype.bits();
    let signed = (code << unused) as i64 >> unused;
    match dtype.facts().class {
        Class::Bool => Some((false, u128::from(code != 0), 0)),
        Class::Unsigned => Some((false, code.into(), 0)),
        Class::Signed => Some((signed < 0, signed.unsigned_abs().into(), 0)),
        Class::Float | Class::Complex => {
            let ((fraction, bias, largest), bits) = (format(dtype), code & u64::MAX >> (unused + 1));
            if bits > largest {
                return (bits == largest + 1 && dtype != DType::F8E4M3).then_some((signed < 0, 1, 2000));
            }
            let exponent = (bits >> fraction).max(1);
            Some((signed < 0, (bits - ((exponent - 1) << fraction)).into(), exponent as i32 - bias - fraction as i32))
        }
    }
}

/// The code that a number of dtype `from` converts to, or `None` for a NaN.
fn encode(from: DType, to: DType, x: Exact) -> Option<u64> {
    let mask = u64::MAX >> (64 - to.bits());
    if to == DType::Bool {
        return Some(u64::from(x.is_none_or(|(_, whole, _)| whole != 0)));
    }
    if !to.is_float() {
        let (negative, whole, power) = x.unwrap_or_default();
        let truncated = (whole << power.clamp(0, 70) >> (-power).clamp(0, 100)) as i128 * if negative { -1 } else { 1 };
        let least = if to.facts().class == Class::Signed { -1 << (to.bits() - 1) } else { 0 };
        let kept = if from.is_float() { truncated.clamp(least, least + i128::from(mask)) } else { truncated };
        return Some(kept as u64 & mask);
    }
    let ((negative, whole, power), (fraction, bias, largest)) = (x?, format(to));
    let exponent = whole.checked_ilog2().map_or(1, |top| (top as i32 + power + bias).max(1));
    let lost = (exponent - bias - fraction as i32 - power).min(100);
    let steps = match lost {
        ..=0 => whole << (-lost).min(63),
        _ => (whole + (1 << (lost - 1)) - 1 + (whole >> lost & 1)) >> lost,
    };
    let bits = ((exponent as u128 - 1) << fraction) + steps;
    let bits = bits.min(u128::from(largest) + u128::from(to != DType::F8E4M3)) as u64;
    Some(bits | u64::from(negative) << (to.bits() - 1))
}

/// Codes that lie on and beside the ties, limits and subnormal numbers of every dtype.
fn samples(dtype: DType) -> Vec<u64> {
    let mut codes: Vec<u64> = (0..256).map(|top| top << (dtype.bits() - 8)).collect();
    for power in -30..66 {
        for (tie, nudge) in [0, 3, 4, 8, 11, 24].into_iter().flat_map(|tie| [-1, 0, 1].map(|nudge| (tie, nudge))) {
            for negative in [false, true] {
                let x = Some((negative, (1 << tie) + u128::from(tie > 0), power - tie));
                let code = encode(DType::I64, if dtype == DType::Bool { DType::U8 } else { dtype }, x).unwrap();
                codes.push(code.wrapping_add_signed(nudge) & u64::MAX >> (64 - dtype.bits()));
            }
        }
    }
    codes.extend(dtype.is_float().then(|| [0, 1, 2].map(|more| format(dtype).2 + more)).into_iter().flatten());
    codes
}

#[test]
fn every_dtype_converts_to_every_other_with_one_rounding() {
    let queues = Queue::instruction_sets().into_iter().map(|set| Queue::new().with_instruction_set(set).unwrap());
    let queues: Vec<_> = queues.collect();
    for from in DType::ALL {
        let (codes, [from_parts, from_bytes]) =
            (samples(from.real()), [from.bytes() / from.real().bytes(), from.real().bytes()]);
        let count = codes.len() / from_parts;
        let mut input = vec![0u64; codes.len()];
        for (i, code) in codes.iter().enumerate() {
            input[i * from_bytes / 8] |= code << (i * from_bytes % 8 * 8);
        }
        for to in DType::ALL.into_iter().filter(|to| to.is_complex() || !from.is_complex()) {
            let formula = Formula::plain(Value::Convert, from, to);
            let (problem, _) = normalise(formula, Alpha::One, &[Mode::new(count, [1; 4])], &[]).unwrap().unwrap();
            let (to_parts, to_bytes) = (to.bytes() / to.real().bytes(), to.real().bytes());
            for queue in &queues {
                let (mut out, one) = (vec![u64::MAX; 2 * count], Number::Int(1));
                let operands = Operands::from_fn(|_| input.as_ptr().cast(), one, one);
                let operands = Operands { out: out.as_mut_ptr().cast(), ..operands };
                // SAFETY: both arrays have room for `count` elements.
                unsafe { queue.run(&problem, &queue.plan(&problem, None).unwrap(), &operands).unwrap() };
                for i in 0..count * to_parts {
                    let code =
                        if i % to_parts < from_parts { codes[i / to_parts * from_parts + i % to_parts] } else { 0 };
                    let got = out[i * to_bytes / 8] >> (i * to_bytes % 8 * 8) & u64::MAX >> (64 - 8 * to_bytes);
                    let right = encode(from, to.real(), decode(from.real(), code));
                    assert_eq!(decode(to.real(), got).map(|_| got), right, "{from} {code:#x} to {to}");
                }
            }
        }
    }
}
