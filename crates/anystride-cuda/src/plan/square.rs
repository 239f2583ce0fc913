//! Gram products, and products that write one triangle: an ordinary plan that is told what is needed of it, and then
//! `mirror.cu`.

use anystride_core::{Formula, Mode, Operand, Problem, Storage, Triangle, Value};

use super::packing::normalised;
use super::task::finest;
use super::tiled::{hopper, portable};
use super::{Choice, Composer, Offer, Task, choose_among, halves, small, thirds};
use crate::arguments::{fields, rank};
use crate::gpu::Gpu;
use crate::program::{Launch, Scalar};
use crate::tuning::{MIRROR_EFFICIENCY, STEP_TIME};

/// The threads of a block of `mirror.cu`.
const THREADS: usize = 256;

/// The part of a square output that a plan must compute.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Needed {
    pub triangle: Triangle,
    /// The output's rows and columns. A plan that moves modes to other roles no longer has that many, and needs all.
    pub side: usize,
    /// What must become of the other triangle.
    pub rest: Rest,
    /// Whether the lines of `b` are those of `a`.
    pub gram: bool,
}

/// What a plan does with the part of a square output that is not [`Needed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rest {
    /// It may write anything there.
    Free,
    /// It leaves it as it is.
    Untouched,
    /// It writes the formula of the value's mirror image, if it computes only one triangle.
    Mirrored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    /// All of a real product, by a plan that does the same arithmetic for an element and its mirror image.
    Whole,
    /// One triangle of a real product by `hopper.cu`, whose tiles also write their mirror images.
    Fused,
    /// One triangle of a real product, by a plan that writes nothing else.
    Strict,
    /// A triangle into the output, where it is mirrored.
    InPlace,
    /// A triangle of the value into scratch. A complex one is the real product of its factors' parts.
    Scratch,
    /// All of the product, with no care for its symmetry: the last resort, when the scratch of the others is lacking.
    Ordinary,
}

impl Route {
    fn allows(self, plan: &str, is_complex: bool) -> bool {
        let tiled = [hopper::NAME, portable::NAME].contains(&plan);
        match self {
            Self::Whole => [portable::NAME, small::NAME].contains(&plan),
            Self::Fused => plan == hopper::NAME,
            Self::Strict => {
                tiled
                    || [thirds::hopper::NAME, thirds::portable::NAME, halves::NAME, halves::streamed::NAME]
                        .contains(&plan)
            }
            // It would compute both triangles, and needs no mirror for that.
            Self::InPlace => is_complex || plan != small::NAME,
            Self::Scratch | Self::Ordinary => true,
        }
    }
}

struct Square {
    route: Route,
    product: Offer,
}

/// The cheapest route, among those that take the preferred plan if any does.
pub fn offer(task: &Task, gpu: &Gpu, room: usize, prefer: Option<&str>) -> Option<Offer> {
    let by_route = |route| {
        let mut trial = Composer::new(gpu);
        let (product, mirror) = steps(task, route, &mut trial)?;
        let own = trial.taken();
        // The order in which another launch adds the parts of k may depend on an element's place.
        let room = if matches!(route, Route::Whole | Route::Fused) { 0 } else { room.checked_sub(own)? };
        let is_complex = task.reals() == 2;
        let product = choose_among(&product, gpu, room, prefer, |plan| route.allows(plan, is_complex))?;
        let mirroring = mirror.map_or(0.0, |Mirror { task, .. }| {
            let writing = if route == Route::InPlace { 0.0 } else { task.traffic(&[Operand::Addend, Operand::Out]) };
            STEP_TIME + gpu.memory_time(task.traffic(&[Operand::A]) + writing) / MIRROR_EFFICIENCY
        });
        Some(Offer::new(product.plan, product.cost + mirroring, own + product.scratch, Square { route, product }))
    };
    let offers =
        [Route::Whole, Route::Fused, Route::Strict, Route::InPlace, Route::Scratch].into_iter().filter_map(by_route);
    let is_other = |offer: &Offer| !prefer.is_some_and(|name| offer.plan.starts_with(name));
    offers
        .min_by(|one, other| is_other(one).cmp(&is_other(other)).then(one.cost.total_cmp(&other.cost)))
        .or_else(|| by_route(Route::Ordinary))
}

impl Choice for Square {
    fn lower(&self, task: &Task, to: &mut Composer) -> Option<()> {
        let (product, mirror) = steps(task, self.route, to)?;
        to.continue_with(&self.product, &product)?;
        let Some(mirror) = mirror else { return Some(()) };
        to.note(format_args!("; one triangle{}", if mirror.mirrors() { ", mirrored" } else { "" }));
        to.launch(mirror.launch())
    }
}

/// The product and the last step of a route, if it serves this task.
fn steps(task: &Task, route: Route, from: &mut Composer) -> Option<(Task, Option<Mirror>)> {
    let task = task.oriented(finest(&task.problem.m, Operand::Out) < finest(&task.problem.n, Operand::Out));
    let (problem, square) = (&task.problem, task.problem.formula);
    let (formula, is_complex) = (Formula { gram: false, triangle: None, ..square }, square.input().is_complex());
    let (triangle, side) = (square.triangle.unwrap_or(Triangle::Lower), problem.sizes()[1]);
    let rest = match route {
        Route::Fused => Rest::Mirrored,
        Route::Strict => Rest::Untouched,
        Route::Whole | Route::InPlace | Route::Scratch | Route::Ordinary => Rest::Free,
    };
    let needed = Needed { triangle, side, rest, gram: square.gram };
    let product = |formula, problem: &Problem, needed: Option<Needed>| {
        // A mode that turned round in m alone, or in n alone, would move the triangle.
        let forwards = needed.is_none() || problem.modes().all(|mode| mode.out >= 0);
        let task = Task { problem: Problem { formula, ..problem.clone() }, needed, ..task.clone() };
        normalised(&task, &problem.modes().copied().collect::<Vec<_>>()).filter(|_| forwards)
    };
    let mirror = |value: &Problem, dtype, address, pitch| {
        let mut mirror = task.clone().at(Operand::A, address);
        let Problem { formula, batch, m, n, k, .. } = &mut mirror.problem;
        *formula = Formula { value: Value::Identity, ..formula.with(Operand::A, dtype).with(Operand::B, None) };
        k.clear();
        for (mode, value) in batch.iter_mut().chain(m).chain(n).zip(value.modes()) {
            (mode.a, mode.b) = (value.out, 0);
        }
        Some(Mirror { task: mirror, square, pitch })
    };
    match route {
        Route::Whole if !is_complex && square.triangle.is_none() => Some((product(formula, problem, None)?, None)),
        Route::Ordinary if square.triangle.is_none() => Some((product(formula, problem, None)?, None)),
        Route::Fused if !is_complex && square.triangle.is_none() => {
            Some((product(formula, problem, Some(needed).filter(|_| problem.m.len() == 1))?, None))
        }
        Route::Strict if !is_complex && square.triangle.is_some() => {
            Some((product(formula, problem, Some(needed))?, None))
        }
        Route::InPlace
            if square.triangle.is_none() && formula.addend().is_none() && (is_complex || problem.m.len() == 1) =>
        {
            // The mirror image of a complex value is not that of alpha times it.
            let alpha = if is_complex { Scalar::ONE } else { task.alpha };
            let product = Task { alpha, ..product(formula, problem, Some(needed).filter(|_| !is_complex))? };
            Some((product, mirror(problem, formula.out(), task.address(Operand::Out), None)))
        }
        Route::Scratch => {
            let (parts, dtype) = (1 + usize::from(is_complex), formula.accumulator().real());
            let address = from.reserve(problem.elements(Operand::Out).checked_mul(parts * parts * dtype.bytes())?)?;
            let (mut value, pitch) = (problem.clone(), (parts * side) as isize);
            let place = |stride: isize, mode: &mut Mode| {
                (mode.addend, mode.out) = (0, stride);
                stride * mode.extent as isize
            };
            value.n.iter_mut().fold(parts as isize, place);
            value.m.iter_mut().chain(&mut value.batch).fold(parts as isize * pitch, place);
            let mirror = mirror(&value, dtype, address, is_complex.then_some(pitch));
            for mode in [&mut value.batch, &mut value.m, &mut value.n, &mut value.k].into_iter().flatten() {
                (mode.a, mode.b) = (mode.a * parts as isize, mode.b * parts as isize);
            }
            value.m.push(Mode::new(parts, [1, 0, 0, pitch]));
            value.n.push(Mode::new(parts, [0, 1, 0, 1]));
            let input = formula.input().real();
            let formula = formula.bare(dtype).with(Operand::A, input).with(Operand::B, input);
            let product = product(formula, &value, Some(Needed { side: parts * side, ..needed }))?;
            Some((Task { alpha: Scalar::ONE, ..product }.at(Operand::Out, address), mirror))
        }
        _ => None,
    }
}

/// The launch of `mirror.cu`.
struct Mirror {
    /// Its `a` is the value, and its modes keep their roles.
    task: Task,
    /// The whole call's.
    square: Formula,
    /// If a complex value lies as 2 × 2 real blocks, the distance between their rows.
    pitch: Option<isize>,
}

impl Mirror {
    fn mirrors(&self) -> bool {
        self.square.triangle.is_none()
    }

    fn launch(&self) -> Option<Launch> {
        let Self { task, square, pitch } = self;
        let (problem, [batch, side, ..]) = (&task.problem, task.problem.sizes());
        let copies = task.address(Operand::A) == task.address(Operand::Out) && !square.input().is_complex();
        let tile = side.next_power_of_two().min(if square.accumulator().bytes() > 4 { 32 } else { 64 });
        let squares = side.div_ceil(tile);
        let count = batch * squares * (squares + 1) / 2;
        let sign = |negative: bool| if negative { -1 } else { 1 };
        let arguments = fields! {
            operands: task, count, squares, pitch: pitch.unwrap_or(0),
            batch: &*problem.batch, m: &*problem.m, n: &*problem.n,
        };
        task.kernel("mirror.cu", 4)
            .with("BATCH_RANK", rank(&problem.batch))
            .with("M_RANK", rank(&problem.m))
            .with("N_RANK", rank(&problem.n))
            .with("SIDE", tile)
            .with("SIGN", sign(square.triangle == Some(Triangle::Upper)))
            .with("MIRRORS", self.mirrors())
            .with("HERMITIAN", square.is_hermitian())
            .with("COPIES", copies)
            .with("BLOCKS", pitch.is_some())
            .with("FIRST_SIGN", sign(square.is_conjugated(Operand::A)))
            .with("SECOND_SIGN", sign(square.is_conjugated(Operand::B)))
            .launch([count.div_ceil((THREADS / (tile * tile)).max(1)), 1], THREADS, 0, arguments)
    }
}

#[cfg(test)]
mod tests {
    use anystride_core::DType;

    use super::*;
    use crate::plan::tests::{hardware::H100, task};

    #[test]
    fn without_room_for_its_triangle_a_gram_product_is_an_ordinary_one() {
        let plain = Formula::plain(Value::Product, DType::Complex64, DType::Complex64);
        let formula = Formula { gram: true, ..plain.with(Operand::Addend, DType::Complex64) };
        let modes = [Mode::new(4096, [64, 0, 4096, 4096]), Mode::new(4096, [0, 64, 1, 1]), Mode::new(64, [1, 1])];
        let task = task(formula, &modes, 0);
        let program = |room| offer(&task, &H100, room, None).unwrap().lower(&task, &H100).unwrap();
        assert!(program(usize::MAX).scratch >= 4096 * 4096 * 8);
        assert_eq!(program(0).scratch, 0);
    }
}
