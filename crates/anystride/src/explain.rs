//! Says how a call would run.

use anystride_core::{Formula, Storage, Value};

use crate::buffer::Owner;
use crate::describe::Target;
use crate::execute::{Job, Slice};
use crate::form::Form;
use crate::schedule::Source;
use crate::{DType, Op, Precision, Result, View, ViewMut};

/// The name of the plan of the last product, or else of the last step, or `none` if there is no work.
pub fn plan_name(op: &Op, out: &View) -> Result<&'static str> {
    let job = job(op, out)?;
    let steps = &job.prepared.schedule.steps;
    let main = steps.iter().rposition(|step| step.problem.formula.value == Value::Product);
    main.or(steps.len().checked_sub(1)).map_or(Ok("none"), |index| Ok(plan(&job, index, out)?.0))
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
    if let Some(slices) = &prepared.schedule.slices {
        let first = Slice::first(job, slices, out);
        let sums = first.partial_sums()?.map(|form| stand_in(job, form));
        let (op, target) = first.call(sums.as_ref())?;
        lines.push(format!(
            "in {} slices, with a peak of {} bytes of temporaries; the first is",
            slices.count(),
            prepared.schedule.arena
        ));
        lines.push(text(&op, &target)?);
    } else if prepared.schedule.steps.is_empty() {
        lines.push("no work: the output is empty".to_owned());
    }
    for (index, step) in prepared.schedule.steps.iter().enumerate() {
        let name = |source: &Source| match *source {
            Source::Input(index) => Some(format!(" {}", op.kind.input_name(index))),
            Source::Addend => Some(format!(" {}", op.kind.addend_name())),
            Source::Temporary(index) => Some(format!(" the result of step {}", index + 1)),
            Source::One | Source::Unread => None,
        };
        let sources: Vec<_> = step.sources[..2].iter().filter_map(name).collect();
        let converted = Some(&step.sources[2]).filter(|addend| **addend != Source::Addend).and_then(name);
        let plus = converted.map_or(String::new(), |addend| format!(" plus{addend}"));
        let into = step.temporary.as_ref().map_or(String::new(), |x| format!(" into a temporary {}", x.form));
        let precision = match step.problem.formula {
            Formula { value: Value::Product, precision, .. }
                if step.problem.formula.input().real() == DType::F32 && precision != Precision::Full =>
            {
                format!(", precision {precision:?}")
            }
            _ => String::new(),
        };
        lines.push(format!(
            "{}. {}{}{plus}{into}: {}{precision}",
            index + 1,
            step.verb,
            sources.join(" with"),
            step.problem
        ));
        lines.extend(plan(job, index, out)?.1.lines().map(|line| format!("   {line}")));
    }
    if prepared.schedule.steps.len() > 1 {
        lines.push(format!("peak memory of the temporaries: {} bytes", prepared.schedule.arena));
    }
    Ok(lines.join("\n"))
}

/// The name and the text of one step's plan.
fn plan(job: &Job, index: usize, out: &View) -> Result<(&'static str, String)> {
    let arena = stand_in(job, Form::row_major(&[job.prepared.schedule.arena], DType::U8)?);
    let operands = job.with_views(index, &arena, out, |views| job.operands(index, views.pointers()));
    job.device.queue().explain(&job.prepared.schedule.steps[index].problem, &*job.prepared.plans[index], &operands)
}

/// A view of memory that does not exist yet, as aligned as an allocation. Plans do not follow pointers.
fn stand_in(job: &Job, form: Form) -> View<'static> {
    View { pointer: std::ptr::without_provenance_mut(1 << 12), form, owner: Owner::Foreign(job.device.clone()) }
}
