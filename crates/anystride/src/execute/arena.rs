//! Runs a call that has temporaries. They all lie in one tensor, the arena, which is taken before any step runs.

use anystride_core::{Place, fail};

use super::{Job, Views, write};
use crate::form::Form;
use crate::schedule::{Source, Temporary};
use crate::{DType, Device, Error, ErrorKind, Result, Tensor, View, ViewMut};

/// A smaller arena is taken without asking how much memory the host has free, which costs some 50 µs.
const LEAST_CHECKED: usize = 64 << 20;

impl Job<'_> {
    #[inline(never)]
    #[track_caller]
    pub(super) fn run_in_arena(&self, out: &View) -> Result<()> {
        match allocate(self.device, self.prepared.schedule.arena) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => self.run_in_less_memory(out, cause),
            arena => self.run_steps(&arena?.view(), out),
        }
    }

    /// Runs every step, with the temporaries in an arena that is at least as large as the schedule's.
    pub(super) fn run_steps(&self, arena: &View, out: &View) -> Result<()> {
        let schedule = &self.prepared.schedule;
        assert!(schedule.arena <= arena.form.bytes(), "the arena holds every temporary");
        if !self.prepared.has_run.replace(true) {
            let operands = |index| self.with_views(index, arena, out, |views| self.operands(index, views.pointers()));
            let steps = schedule.steps.iter().zip(&self.prepared.plans).enumerate();
            self.device
                .queue()
                .compile(&mut steps.map(|(index, (step, plan))| (&step.problem, &**plan, operands(index))));
        }
        for index in 0..schedule.steps.len() {
            self.check_interrupt()?;
            self.with_views(index, arena, out, |views| self.run_step(index, views))?;
        }
        Ok(())
    }

    /// Gives `visit` what a step reads and writes, if the temporaries lie in `arena`.
    pub fn with_views<R>(&self, index: usize, arena: &View, out: &View, visit: impl FnOnce(&Views) -> R) -> R {
        let steps = &self.prepared.schedule.steps;
        let view = |Temporary { form, offset }: &Temporary| View {
            pointer: arena.pointer.wrapping_add(*offset),
            form: form.clone(),
            owner: arena.owner.clone(),
        };
        let sources = steps[index].sources;
        let temporaries =
            sources.map(|x| if let Source::Temporary(at) = x { steps[at].temporary.as_ref().map(view) } else { None });
        let read = [0, 1, 2].map(|at| temporaries[at].as_ref().or(self.input(sources[at], out)));
        visit(&Views { read, out: steps[index].temporary.as_ref().map(view).as_ref().unwrap_or(out) })
    }

    pub(super) fn check_interrupt(&self) -> Result<()> {
        if self.op.interrupt.is_some_and(|should_stop| should_stop()) {
            fail!(Unavailable, "it was interrupted");
        }
        Ok(())
    }

    /// Runs the call in slices that fit the memory that there is.
    #[cold]
    #[track_caller]
    pub(super) fn run_in_less_memory(&self, out: &View, cause: Error) -> Result<()> {
        let mut halves = (1..).map(|times| self.prepared.schedule.arena >> times).take_while(|&bytes| bytes > 0);
        let room = halves.find(|&bytes| allocate(self.device, bytes).is_ok()).ok_or(cause)?;
        // The other half is left for the plans' scratch.
        write(&self.op.clone().max_bytes(room / 2), &mut ViewMut(out.clone()))
    }
}

#[track_caller]
pub(super) fn allocate(device: &Device, bytes: usize) -> Result<Tensor> {
    // Linux grants an allocation that it cannot back, and kills the process once the pages are touched.
    if device.place() == Place::Cpu
        && bytes >= LEAST_CHECKED
        && let Some(free) = free_host_bytes().filter(|&free| free < bytes as u64)
    {
        fail!(OutOfMemory, "the intermediates need {bytes} bytes of host memory, and {free} are free");
    }
    Tensor::unwritten(device, Form::row_major(&[bytes], DType::U8)?)
}

/// What this process may still take, within its container's limit if it has one. Only Linux tells.
pub fn free_host_bytes() -> Option<u64> {
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kilobytes =
        |key| info.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok());
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|path| std::fs::read_to_string(path).ok()?.trim().parse().ok());
    Some(limits.fold(1024 * kilobytes("MemAvailable:")?, u64::min) + 1024 * kilobytes("SwapFree:").unwrap_or(0))
}
