//! Shows outcomes as they come: a table or JSON rows, under a progress bar.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use anystride::{Device, internal};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::case::Case;
use super::{Arguments, Outcome};

pub struct Report {
    /// It is drawn only where standard error is a terminal.
    bar: ProgressBar,
    json: bool,
    check: bool,
    /// Of the columns of names and of plans.
    widths: [usize; 2],
    /// The number of cases that have failed.
    pub failures: usize,
}

/// The timing row of bench/README.md.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    family: &'a str,
    dtype: String,
    flops: usize,
    bytes: usize,
    us: BTreeMap<&'static str, f64>,
    plan: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_call_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
}

impl Report {
    pub fn start(cases: &[Case], device: &Device, arguments: &Arguments) -> Result<Self> {
        let name_width = cases.iter().map(|case| case.name.chars().count()).fold("case".len(), usize::max);
        let plan_width = internal::plans(device).iter().map(|plan| plan.len()).fold("plan".len(), usize::max);
        if !arguments.json {
            let columns = match arguments.check {
                true => format!("{:>14}", "first call, ms"),
                false => format!("{:>12} {:>9} {:>9}", "time, us", "GB/s", "TFLOP/s"),
            };
            writeln!(io::stdout(), "{device}: {}", internal::describe(device))?;
            writeln!(io::stdout(), "{:name_width$}  {:plan_width$} {columns}", "case", "plan")?;
        }
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")?;
        let bar = ProgressBar::new(cases.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, json: arguments.json, check: arguments.check, widths: [name_width, plan_width], failures: 0 })
    }

    /// Names the case that starts now.
    pub fn announce(&self, case: &Case) {
        self.bar.set_message(case.name.clone());
    }

    pub fn add(&mut self, case: &Case, outcome: &Outcome) -> Result<()> {
        let error = outcome.error.as_ref().map(|error| format!("{error:#}"));
        let row = Row {
            name: &case.name,
            family: &case.family,
            dtype: case.dtype.to_string(),
            flops: case.flops(),
            bytes: case.least_bytes(),
            us: outcome.seconds.map(|seconds| ("anystride", hundredths(seconds * 1e6))).into_iter().collect(),
            plan: outcome.plan,
            first_call_ms: outcome.first_call.filter(|_| self.check).map(|time| hundredths(time.as_secs_f64() * 1e3)),
            error: error.as_deref(),
        };
        let line = if self.json { serde_json::to_string(&row)? } else { self.table_line(&row, outcome.seconds) };
        self.failures += usize::from(error.is_some());
        self.bar.inc(1);
        self.bar.suspend(|| {
            writeln!(io::stdout(), "{line}")?;
            if let Some(error) = &error {
                // The row and the exit status tell of the failure even if this cannot.
                let _ = writeln!(io::stderr(), "{}: {error}", case.name);
            }
            Ok(())
        })
    }

    fn table_line(&self, row: &Row, seconds: Option<f64>) -> String {
        let figures = match (seconds, row.first_call_ms) {
            (Some(seconds), _) => {
                let (gigabytes, teraflops) = (row.bytes as f64 / seconds / 1e9, row.flops as f64 / seconds / 1e12);
                let teraflops = if row.flops == 0 { "-".into() } else { format!("{teraflops:.3}") };
                format!("{:12.2} {gigabytes:9.1} {teraflops:>9}", seconds * 1e6)
            }
            (None, Some(milliseconds)) if row.error.is_none() => format!("{milliseconds:14.2}"),
            _ => format!("{:>12}", "FAILED"),
        };
        let [name_width, plan_width] = self.widths;
        format!("{:name_width$}  {:plan_width$} {figures}", row.name, row.plan.unwrap_or("-"))
    }
}

fn hundredths(value: f64) -> f64 {
    (value * 100.0).round() / 100.0
}
