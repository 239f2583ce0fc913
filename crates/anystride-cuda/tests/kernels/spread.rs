//! Problems of every kind, size, dtype and layout that some plan is made for.

use anystride_core::{
    Activation, Alpha, DType, Formula, Mode, Operand, Precision, Storage, Triangle, Value, normalise,
};
use anystride_cuda::plan::{Placement, Task};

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
];

const SQUARES: &[(&str, &[usize])] =
    &[("mk,nk,mn", &[4096; 3]), ("km,kn,nm", &[100_000, 500, 500]), ("bmk,bnk,bmn", &[50_000, 3, 64, 3])];

const MAPS: &[(&str, &[usize])] = &[
    ("i,i,i", &[1 << 24]),
    ("i,i,i", &[1 << 33]),
    ("ij,ij,ji", &[4096, 4097]),
    ("ijk,ijk,jik", &[300, 200, 64]),
    ("ijk,ijk,kij", &[1024, 1024, 3]),
];

pub fn tasks() -> Vec<Task> {
    let mut tasks = Vec::new();
    for dtype in DType::ALL.into_iter().take(9) {
        let plain = |value| Formula::plain(value, dtype, dtype);
        let activation = if dtype.is_float() { Activation::Gelu } else { Activation::Relu };
        let wide = dtype.accumulator();
        let full = |value| Formula { activation, ..plain(value).with(Operand::Addend, wide).with(Operand::Out, wide) };
        let mut products = vec![plain(Value::Product), full(Value::Product)];
        if dtype == DType::F32 {
            products.push(Formula { precision: Precision::Tf32, ..plain(Value::Product) });
        }
        let convert = Formula::plain(Value::Convert, dtype, DType::BF16);
        let maps =
            vec![plain(Value::Abs), full(Value::AbsBackward), full(Value::Identity), plain(Value::Zero), convert];
        for (formulas, shapes) in [(products, PRODUCTS), (maps, MAPS)] {
            for (formula, (labels, extents)) in formulas.iter().flat_map(|f| shapes.iter().map(move |s| (f, s))) {
                // Every third lies one element past a 256-byte boundary.
                let offset = if tasks.len() % 3 == 0 { dtype.bytes() } else { 0 };
                tasks.push(task(*formula, labels, extents, offset));
            }
        }
        if dtype.is_float() {
            let gram = |formula| Formula { gram: true, ..formula };
            let upper =
                Formula { triangle: Some(Triangle::Upper), ..plain(Value::Product).with(Operand::Addend, dtype) };
            for formula in [gram(plain(Value::Product)), gram(full(Value::Product)), gram(upper), upper] {
                tasks.extend(SQUARES.iter().map(|(labels, extents)| task(formula, labels, extents, 0)));
            }
        }
    }
    tasks
}

fn task(formula: Formula, labels: &str, extents: &[usize], offset: usize) -> Task {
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
    let placement = Placement::at(&problem, [offset, offset, 256, 512]);
    Task::new(problem, placement)
}
