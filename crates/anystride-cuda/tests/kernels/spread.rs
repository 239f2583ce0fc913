//! Problems of every kind, size, dtype and layout that some plan is made for.

use anystride_core::{
    Activation, Alpha, Cut, DType, Extra, Formula, Groups, Mode, Operand, Precision, ScaleAxis, Storage, Triangle,
    Value, normalise, normalise_extra,
};
use anystride_cuda::plan::{Placement, Task};

use crate::hardware::{COMPUTED, MIXED};

/// The labels of a, b and the output, each row-major, then the extent of each label in order of first appearance.
const PRODUCTS: &[(&str, &[usize])] = &[
    ("m,n,mn", &[1000, 777]),
    ("mn,mn,mn", &[4096, 4096]),
    ("k,k,", &[1 << 25]),
    ("k,k,", &[1 << 33]),
    ("mk,k,m", &[4096, 4096]),
    ("km,k,m", &[4095, 8191]),
    ("mk,mk,m", &[100_000, 24]),
    ("mk,nk,mn", &[4, 4096, 11008]),
    ("mk,kn,mn", &[16, 4096, 4096]),
    ("km,kn,mn", &[1 << 22, 8, 8]),
    ("bmk,bkn,bmn", &[1_000_000, 3, 3, 3]),
    ("bmk,bnk,bmn", &[70_000, 8, 8, 8]),
    ("bmk,bkn,bmn", &[20_000, 16, 16, 16]),
    ("bmk,bkn,bmn", &[5000, 64, 64, 64]),
    ("mkb,knb,mnb", &[5, 5, 100_000, 5]),
    ("mk,kn,mn", &[1 << 22, 8, 8]),
    ("mk,kn,mn", &[16, 16, 16]),
    ("mk,nk,mn", &[4096, 4096, 4096]),
    ("mk,kn,mn", &[2048, 2048, 2048]),
    ("km,kn,mn", &[1023, 1025, 1027]),
    ("mk,nk,mn", &[128, 1 << 17, 128]),
    ("mk,nk,mn", &[1 << 21, 4096, 128]),
    ("bmk,bkn,mn", &[128, 1024, 128, 1024]),
    ("bmk,bnk,bmn", &[96, 512, 64, 512]),
    ("aebf,dfce,abcd", &[24, 32, 24, 32, 24, 24]),
    ("bikc,bjkc,bijc", &[2, 256, 256, 32, 256]),
    ("ijkl,akblc,aibjc", &[2, 2, 2, 2, 64, 256, 128]),
];

const SQUARES: &[(&str, &[usize])] = &[
    ("mk,nk,mn", &[4096; 3]),
    ("bmk,bnk,bmn", &[12, 1024, 4096, 1024]),
    ("km,kn,nm", &[100_000, 500, 500]),
    ("bmk,bnk,bmn", &[50_000, 3, 64, 3]),
];

const MAPS: &[(&str, &[usize])] = &[
    ("i,i,i", &[1 << 24]),
    ("i,i,i", &[1 << 33]),
    ("ij,ij,ji", &[4096, 4097]),
    ("ijk,ijk,jik", &[300, 200, 64]),
    ("ijk,ijk,kij", &[1024, 1024, 3]),
];

pub fn tasks() -> Vec<Task> {
    let mut tasks = Vec::new();
    let mut add = |formula: Formula, shapes: &[(&str, &[usize])]| {
        for (labels, extents) in shapes {
            // Every third lies as little past a 256-byte boundary as it can.
            let offset = |input| formula.dtype(input).map_or(0, |dtype| dtype.facts().alignment);
            let offsets = [Operand::A, Operand::B].map(|input| if tasks.len() % 3 == 0 { offset(input) } else { 0 });
            tasks.push(task(formula, labels, extents, offsets));
        }
    };
    for dtype in COMPUTED {
        let plain = |value| Formula::plain(value, dtype, dtype);
        let full = |value| full(plain(value));
        add(plain(Value::Product), PRODUCTS);
        add(full(Value::Product), PRODUCTS);
        add(plain(Value::Abs).with(Operand::Out, dtype.real()), MAPS);
        add(full(Value::AbsBackward).with(Operand::B, dtype.real()), MAPS);
        add(full(Value::Identity), MAPS);
        if [DType::BF16, DType::F32, DType::Complex64].contains(&dtype) {
            let gram = |formula| Formula { gram: true, ..formula };
            let upper =
                Formula { triangle: Some(Triangle::Upper), ..plain(Value::Product).with(Operand::Addend, dtype) };
            let mut adjoint = plain(Value::Product);
            adjoint.types[1].iter_mut().for_each(|b| b.conjugated = dtype.is_complex());
            for formula in [gram(adjoint), gram(full(Value::Product)), gram(upper), upper] {
                add(formula, SQUARES);
            }
        }
    }
    add(Formula { precision: Precision::Tf32, ..Formula::plain(Value::Product, DType::F32, DType::F32) }, PRODUCTS);
    for [a, b, out] in MIXED {
        add(full(Formula::plain(Value::Product, a, out).with(Operand::B, b)), PRODUCTS);
    }
    for dtype in DType::ALL {
        add(Formula::plain(Value::Zero, dtype, dtype), MAPS);
        add(
            Formula::plain(Value::Convert, dtype, if dtype.is_complex() { DType::Complex64 } else { DType::BF16 }),
            MAPS,
        );
        add(Formula::plain(Value::Convert, DType::F64, dtype), MAPS);
    }
    tasks.extend(with_members().chain(with_scales()));
    tasks
}

/// The modes of m, n and k where `a`, `b` and the output are row-major, with k first in the inputs or last.
fn roles([m, n, k]: [usize; 3], k_first: bool) -> [Mode; 3] {
    let [ms, ns, ks] = [m, n, k].map(|size| size as isize);
    let ([a, b], line) = if k_first { ([ms, ns], 1) } else { ([1, 1], ks) };
    [Mode::new(m, [line, 0, ns, ns]), Mode::new(n, [0, line, 1, 1]), Mode::new(k, [a, b])]
}

fn extra_task(formula: Formula, batch: &[Mode], roles: &[Mode], extra: Extra) -> Task {
    let (problem, _) = normalise_extra(formula, batch, roles, extra);
    let placement = Placement::at(&problem, [0, 0, 256, 512]);
    Task::new(problem, placement)
}

fn with_members() -> impl Iterator<Item = Task> {
    let groups = |cut, strides, ends| Extra::Groups(Groups { cut, each: Mode::new(64, strides), ends, ends_stride: 1 });
    let kinds = [
        (groups(Cut::M, [0, 1 << 20, 0, 0], DType::I32), roles([32768, 1024, 1024], false)),
        (groups(Cut::M, [0, 1 << 20, 0, 0], DType::I32), roles([200, 1024, 1024], false)),
        (groups(Cut::N, [1 << 20, 0, 0, 0], DType::I64), roles([1024, 5000, 1024], true)),
        (groups(Cut::K, [0, 0, 1 << 12, 1 << 12], DType::I32), roles([64, 64, 1 << 18], true)),
        (Extra::Pointers(1_000_000), roles([4; 3], false)),
        (Extra::Pointers(10), roles([512; 3], true)),
    ];
    let formulas = [DType::I8, DType::BF16, DType::F32, DType::Complex64]
        .into_iter()
        .map(|dtype| full(Formula::plain(Value::Product, dtype, dtype)));
    formulas.flat_map(move |formula| kinds.clone().map(|(extra, roles)| extra_task(formula, &[], &roles, extra)))
}

fn with_scales() -> impl Iterator<Item = Task> {
    use DType::{BF16, F8E4M3, F8E5M2, F16, I8};
    let scale = |axes: [(isize, bool); 3]| Some(axes.map(|(stride, blocked)| ScaleAxis { stride, blocked })[..].into());
    let (shared, mut tasks) = ((0, false), Vec::new());
    for [a, b] in [[F8E5M2, F8E4M3], [I8; 2], [BF16, F8E4M3], [I8, F16]] {
        for (sizes @ [m, ..], k_first) in [([16, 14336, 4096], false), ([100, 300, 512], true)] {
            let recipes = [
                [scale([shared; 3]), scale([shared; 3])],
                [scale([(1, false), shared, shared]), scale([shared, (1, false), shared])],
                [scale([(1, false), shared, (m as isize, true)]), scale([shared, (32, true), (1, true)])],
            ];
            for [of_a, of_b] in recipes {
                let extra = Extra::Scales([of_a.filter(|_| a.bytes() == 1), of_b.filter(|_| b.bytes() == 1)]);
                let formula = Formula::plain(Value::Product, a, BF16).with(Operand::B, b);
                tasks.push(extra_task(formula, &[], &roles(sizes, k_first), extra));
            }
        }
    }
    let modes = [Mode::new(1000, [1, 0, 0, 1]), Mode::new(77, [1000, 0, 0, 1000]), Mode::UNIT];
    let blocks = Extra::Quantize(scale([(1, true), (8, false), shared]).unwrap());
    tasks.extend(
        [F8E4M3, I8].map(|to| extra_task(Formula::plain(Value::Convert, BF16, to), &modes, &[], blocks.clone())),
    );
    tasks.into_iter()
}

/// A formula with an addend and a wide output, and with an activation or else conjugates.
fn full(formula: Formula) -> Formula {
    let wide = formula.accumulator();
    let mut formula = formula.with(Operand::Addend, wide).with(Operand::Out, wide);
    formula.types[..3].iter_mut().flatten().for_each(|input| input.conjugated = input.dtype.is_complex());
    let smooth = if formula.value == Value::Identity { Activation::Silu } else { Activation::Gelu };
    let activation = if wide.is_float() { smooth } else { Activation::Relu };
    Formula { activation: if wide.is_complex() { Activation::None } else { activation }, ..formula }
}

fn task(formula: Formula, labels: &str, extents: &[usize], [a, b]: [usize; 2]) -> Task {
    let mut letters: Vec<char> = Vec::new();
    for letter in labels.chars().filter(char::is_ascii_alphabetic) {
        if !letters.contains(&letter) {
            letters.push(letter);
        }
    }
    let extent = |letter| extents[letters.iter().position(|&known| known == letter).unwrap()];
    let stride = |term: &str, letter| {
        term.split_once(letter).map_or(0, |(_, faster)| faster.chars().map(extent).product::<usize>() as isize)
    };
    let terms: Vec<_> = labels.split(',').collect();
    let mode = |&letter: &char| Mode::new(extent(letter), [0, 1, 2, 2].map(|term| stride(terms[term], letter)));
    let (kept, summed): (Vec<_>, Vec<_>) = letters.iter().map(mode).partition(|mode| mode.out != 0);
    let (problem, _) = normalise(formula, Alpha::Other, &kept, &summed).unwrap().unwrap();
    let placement = Placement::at(&problem, [a, b, 256, 512]);
    Task::new(problem, placement)
}
