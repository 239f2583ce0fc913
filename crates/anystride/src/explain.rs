//! Says how a call would run.

use anystride_core::{Formula, Value};

use crate::describe::Target;
use crate::execute::Job;
use crate::schedule::Source;
use crate::{DType, Op, Precision, Result, View, ViewMut};

/// The name of the last step's plan, or `none` if there is no work.
pub fn plan_name(op: &Op, out: &View) -> Result<&'static str> {
    let job = job(op, out)?;
    let last = job.prepared.steps.len().checked_sub(1);
    last.map_or(Ok("none"), |last| Ok(plan(&job, last, out)?.0))
}

/// The job that would write `out`, which is only a `View` here and so may not be fit for an output.
fn job<'s>(op: &'s Op<'s>, out: &'s View<'s>) -> Result<Job<'s>> {
    ViewMut::check_apart(out)?;
    Job::new(op, Target::Given(out))
}

/// A heading, and then each step with its plan.
pub fn text(op: &Op, out: &View) -> Result<String> {
    let job @ Job { device, prepared, .. } = &job(op, out)?;
    let mut lines = vec![format!("{op:?}, into {} on {device}", out.form)];
    if prepared.steps.is_empty() {
        lines.push("no work: the output is empty".to_owned());
    }
    for (index, step) in prepared.steps.iter().enumerate() {
        let name = |source: &Source| match *source {
            Source::Input(index) => Some(format!(" {}", op.kind.input_name(index))),
            Source::Temporary(index) => Some(format!(" the result of step {}", index + 1)),
            Source::One | Source::Unread => None,
        };
        let sources: Vec<_> = step.sources.iter().filter_map(name).collect();
        let into = step.temporary.as_ref().map_or(String::new(), |form| format!(" into a temporary {form}"));
        let precision = match step.problem.formula {
            Formula { value: Value::Product, precision, .. }
                if step.problem.formula.input() == DType::F32 && precision != Precision::Full =>
            {
                format!(", precision {precision:?}")
            }
            _ => String::new(),
        };
        lines.push(format!("{}. {}{}{into}: {}{precision}", index + 1, step.verb, sources.join(" with"), step.problem));
        lines.extend(plan(job, index, out)?.1.lines().map(|line| format!("   {line}")));
    }
    Ok(lines.join("\n"))
}

/// The name and the text of one step's plan.
fn plan(job: &Job, index: usize, out: &View) -> Result<(&'static str, String)> {
    let operands = job.operands(index, stand_in_pointers(job, index, out));
    job.device.queue().explain(&job.prepared.steps[index].problem, &*job.prepared.plans[index], &operands)
}

/// A step's pointers. Temporaries do not exist yet, so each has a distinct address as aligned as an allocation's.
fn stand_in_pointers(job: &Job, index: usize, out: &View) -> [*mut u8; 4] {
    let temporary = |index: usize| std::ptr::without_provenance_mut((index + 1) << 12);
    let step = &job.prepared.steps[index];
    let views = job.last_views(step.sources.map(|source| job.input(source, out)), out);
    let mut pointers = views.pointers();
    for (pointer, source) in pointers.iter_mut().zip(step.sources) {
        if let Source::Temporary(index) = source {
            *pointer = temporary(index);
        }
    }
    if step.temporary.is_some() {
        pointers[2..].copy_from_slice(&[std::ptr::null_mut(), temporary(index)]);
    }
    pointers
}
