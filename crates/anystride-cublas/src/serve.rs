//! One call: from its arguments to the back end, or on to cuBLAS.

use std::cell::RefCell;
use std::ffi::c_int;
use std::hash::Hasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anystride_core::{Operands, Problem};
use anystride_cuda::{Queue, current_gpu};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHasher};

use crate::call::{Call, DataType};
use crate::loading::{Arguments, Getters};
use crate::panels::Cut;
use crate::read::{Classic, Lt, Reading};
use crate::report::{self, Counter, Outcome, Reason, Row, Shape};
use crate::routine::{Batching, Form, Routine};
use crate::settings;

const STATUS_SUCCESS: c_int = 0;
const STATUS_EXECUTION_FAILED: c_int = 13;
/// A thread forgets what it has decided once it has met so many kinds of call.
const MOST_VERDICTS: usize = 1 << 14;

/// What was decided for the calls with one fingerprint.
///
/// A fingerprint is a hash, so two kinds of call could share one. That would be harmless: any call may be passed on,
/// and any cut is right for any problem.
#[derive(Clone, Copy)]
enum Verdict {
    /// They are passed on unread, and this row counts them.
    Pass(Row),
    /// They are read and offered to the back end, cut like this.
    Offer(Cut),
}

thread_local!(static VERDICTS: RefCell<FxHashMap<u64, Verdict>> = RefCell::default());

/// Why a call is passed on.
enum Refusal {
    /// So is every call with its fingerprint.
    Lasting(&'static str),
    Passing(&'static str),
    Unreported,
}

impl From<Reason> for Refusal {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Own => Self::Unreported,
            Reason::Attribute | Reason::Context => Self::Passing(reason.text()),
            _ => Self::Lasting(reason.text()),
        }
    }
}

/// Runs a call and gives its status, or gives `None` with nothing changed.
///
/// # Safety
/// The arguments must be those of a call to the routine that is sound for cuBLAS, and the getters its library's.
#[inline]
pub unsafe fn serve(routine: &'static Routine, getters: Getters, arguments: Arguments) -> Option<c_int> {
    // SAFETY: the caller's promise.
    unsafe {
        match getters {
            Getters::Handle(getters) => recall(routine, &Classic::new(routine, getters, arguments)?),
            Getters::Lt(getters) => recall(routine, &Lt::new(getters, arguments)?),
        }
    }
}

/// # Safety
/// The call must be sound for cuBLAS.
#[inline]
unsafe fn recall(routine: &'static Routine, reading: &impl Reading) -> Option<c_int> {
    let mut hasher = FxHasher::with_seed(routine as *const Routine as usize);
    reading.fingerprint(&mut hasher);
    let fingerprint = hasher.finish();
    let cut = match VERDICTS.try_with(|verdicts| verdicts.borrow().get(&fingerprint).copied()).ok()? {
        Some(Verdict::Pass(row)) => {
            row.add();
            return None;
        }
        Some(Verdict::Offer(cut)) => Some(cut),
        None => None,
    };
    // SAFETY: the caller's promise.
    unsafe { decide(routine, reading, fingerprint, cut) }
}

/// # Safety
/// The call must be sound for cuBLAS.
unsafe fn decide(routine: &Routine, reading: &dyn Reading, fingerprint: u64, cut: Option<Cut>) -> Option<c_int> {
    let row = |outcome| {
        let (types, sizes) = reading.shape();
        report::row(Shape { routine: routine.name, dtypes: types.map(DataType::name), sizes }, outcome)
    };
    let attempt = || -> Result<Option<&'static str>, Refusal> {
        let call = reading.call()?;
        let (problem, operands) = call.problem()?;
        // SAFETY: cuBLAS demands that the stream is the current context's.
        let queue = unsafe { queue(&call) }?;
        let cut = cut.unwrap_or_else(|| {
            let cut = Cut::choose(&queue, &problem, &operands, settings::terms().scratch_cap);
            remember(fingerprint, Verdict::Offer(cut));
            cut
        });
        // SAFETY: the problem reaches only what cuBLAS would have, which the caller has ordered on the stream.
        let plan = unsafe { run(&queue, &problem, &operands, cut) }?;
        Ok(plan.inspect(|_| counter(routine.form, &call).add()))
    };
    // A panic can only come from planning, which comes before any launch.
    match catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(Refusal::Lasting("a fault in anystride"))) {
        Ok(Some(plan)) => {
            row(Outcome::Taken(plan)).add();
            return Some(STATUS_SUCCESS);
        }
        Ok(None) => return Some(STATUS_EXECUTION_FAILED),
        Err(Refusal::Lasting(why)) => {
            let row = row(Outcome::Passed(why));
            remember(fingerprint, Verdict::Pass(row));
            row.add();
        }
        Err(Refusal::Passing(why)) => row(Outcome::Passed(why)).add(),
        Err(Refusal::Unreported) => {}
    }
    None
}

fn remember(fingerprint: u64, verdict: Verdict) {
    VERDICTS.with_borrow_mut(|verdicts| {
        if verdicts.len() >= MOST_VERDICTS {
            verdicts.clear();
        }
        verdicts.insert(fingerprint, verdict);
    });
}

/// The call's stream, on the GPU that is current. The first failure to open each GPU is announced.
///
/// # Safety
/// The stream must be valid, and of the current context.
unsafe fn queue(call: &Call) -> Result<Arc<Queue>, Refusal> {
    static UNUSABLE: Mutex<Vec<(usize, &str)>> = Mutex::new(Vec::new());
    let gpu = current_gpu().ok_or(Reason::Context)?;
    let known = |unusable: &[(usize, &'static str)]| unusable.iter().find(|entry| entry.0 == gpu).map(|entry| entry.1);
    if let Some(why) = known(&UNUSABLE.lock()) {
        return Err(Refusal::Lasting(why));
    }
    // SAFETY: the caller's promise.
    unsafe { Queue::lent(gpu, call.stream) }.map_err(|cause| {
        let why = report::intern(&cause.to_string());
        if cause.kind() == anystride_core::ErrorKind::OutOfMemory {
            return Refusal::Passing(why);
        }
        let mut unusable = UNUSABLE.lock();
        if known(&unusable).is_none() {
            report::print(&format!("anystride: leaving the products on cuda:{gpu} to cuBLAS: {why}"));
            unusable.push((gpu, why));
        }
        Refusal::Lasting(why)
    })
}

/// Gives the plan's name, or `None` if a launch failed, after which the output may hold anything.
///
/// # Safety
/// The operands must meet their guarantees, in memory that is in order on the queue.
unsafe fn run(
    queue: &Queue,
    problem: &Problem,
    operands: &Operands,
    cut: Cut,
) -> Result<Option<&'static str>, Refusal> {
    use anystride_cuda::{Outcome, Reason};
    // SAFETY: the caller's promise, which holds for each panel too.
    let try_run = |parts: &[(&Problem, Operands)]| unsafe { queue.try_run(parts, settings::terms(), &[]) };
    let outcome = if cut == Cut::WHOLE {
        try_run(&[(problem, *operands)])
    } else {
        let panels = cut.panels(problem, operands);
        try_run(&panels.iter().map(|(problem, operands)| (problem, *operands)).collect::<Vec<_>>())
    };
    match outcome {
        Ok(Outcome::Ran(plan)) if cut == Cut::WHOLE => Ok(Some(plan)),
        Ok(Outcome::Ran(plan)) => Ok(Some(report::intern(&format!("{plan}, in {} panels", cut.count())))),
        Ok(Outcome::Declined(reason)) => {
            let why = report::intern(reason.to_string().lines().next().unwrap_or_default());
            Err(if matches!(reason, Reason::NoMemory) { Refusal::Passing(why) } else { Refusal::Lasting(why) })
        }
        Err(cause) => {
            report::print(&format!("anystride: {cause}"));
            Ok(None)
        }
    }
}

fn counter(form: Form, call: &Call) -> Counter {
    match (
        form,
        call.sizes[0] > 1 || matches!(form, Form::Gemm(_, Batching::Strided | Batching::Pointers)),
        call.has_addend(),
    ) {
        (Form::Gemv(_), ..) => Counter::Addmv,
        (Form::Ger(_) | Form::Gerc(_), ..) => Counter::Addr,
        (_, false, false) => Counter::Mm,
        (_, false, true) => Counter::Addmm,
        (_, true, false) => Counter::Bmm,
        (_, true, true) => Counter::Baddbmm,
    }
}
