//! `anystride bench`: checks cases and times them, by the method of `bench/README.md`.

mod call;
mod case;
mod case_file;
mod data;
mod operands;
mod reference;
mod report;
mod sample;
mod spread;
mod timing;
mod verify;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use anystride::{Device, internal};

use case::Case;
use data::Data;
use operands::Operands;
use report::Report;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file of cases, one JSON object a line [default: a short built-in set]
    #[arg(value_name = "CASES.jsonl")]
    cases: Option<PathBuf>,
    /// Where to compute: auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: String,
    /// Run only these families, with commas between
    #[arg(long, value_name = "FAMILIES", value_delimiter = ',')]
    only: Vec<String>,
    /// Print one JSON object a case, instead of a table
    #[arg(long)]
    json: bool,
    /// Use this plan wherever it applies, unless a case names its own
    #[arg(long, value_name = "NAME")]
    plan: Option<String>,
    /// Only check, several cases at a time, and show the time of each first call; this fills the kernel cache
    #[arg(long)]
    check: bool,
}

/// What is known of a case, as far as it got.
#[derive(Default)]
struct Outcome {
    plan: Option<&'static str>,
    /// By the wall clock, with planning and compiling.
    first_call: Option<Duration>,
    /// Of one call. Only a right result has it.
    seconds: Option<f64>,
    error: Option<anyhow::Error>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let cases = case_file::select(case_file::read(arguments.cases.as_deref())?, &arguments.only)?;
    let device: Device = arguments.device.parse()?;
    if let Some(name) = &arguments.plan {
        find_plan(&device, name)?;
    }
    let data = Data::new(&device);
    let mut report = Report::start(&cases, &device, arguments)?;
    let attempt = |case: &Case, device: &Device| {
        let mut outcome = Outcome::default();
        outcome.error = measure(case, device, &data, arguments, &mut outcome).err();
        outcome
    };
    if arguments.check {
        spread::over_cores(&cases, &device, attempt, |case, outcome| report.add(case, &outcome))?;
    } else {
        for case in &cases {
            report.announce(case);
            report.add(case, &attempt(case, &device))?;
        }
    }
    ensure!(report.failures == 0, "{} of {} cases failed", report.failures, cases.len());
    Ok(())
}

fn measure(case: &Case, device: &Device, data: &Data, arguments: &Arguments, outcome: &mut Outcome) -> Result<()> {
    let plan = case.plan.as_ref().or(arguments.plan.as_ref()).map(|name| find_plan(device, name)).transpose()?;
    let make_operands = || Operands::new(case, device, data).context("making the operands");

    let mut first = make_operands()?;
    let mut views = first.views(case)?;
    outcome.plan = Some(call::plan_name(case, plan, &views)?);
    device.synchronize().context("filling the operands")?;
    let start = Instant::now();
    call::run(case, plan, &mut views)?;
    device.synchronize()?;
    outcome.first_call = Some(start.elapsed());
    drop(views);
    verify::verify(case, &first, data)?;
    if arguments.check {
        return Ok(());
    }

    let mut sets = vec![first];
    for _ in 1..timing::rotation(case, device) {
        sets.push(make_operands()?);
    }
    let mut views = sets.iter_mut().map(|set| set.views(case)).collect::<Result<Vec<_>, _>>()?;
    let seconds = timing::seconds(device, views.len(), &mut |set| call::run(case, plan, &mut views[set]));
    outcome.seconds = Some(seconds.context("timing")?);
    Ok(())
}

fn find_plan(device: &Device, name: &str) -> Result<&'static str> {
    let plans = internal::plans(device);
    let found = plans.iter().copied().find(|plan| *plan == name);
    found.with_context(|| format!("{device} has no plan `{name}`; its plans are {}", plans.join(", ")))
}
