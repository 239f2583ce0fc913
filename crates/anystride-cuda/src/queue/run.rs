//! The one entry that runs problems, or declines them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use anystride_core::{Error, ErrorKind, Operands, Problem, Result, Use, log};
use smallvec::SmallVec;

use super::Queue;
use crate::context::Current;
use crate::execute::{Estimate, Executable, Policy, Request};
use crate::memory::Scratch;
use crate::order::{Capture, Site};
use crate::runtime::Runtime;

/// On what terms a call runs.
#[derive(Clone, Copy)]
pub struct Terms {
    /// Which plans it may take.
    pub policy: Policy,
    /// The plan to use wherever it applies.
    pub prefer: Option<&'static str>,
    /// The most bytes of scratch. Unless the policy is `Best`, it bounds what all such calls hold together on the GPU,
    /// on any streams and in any graphs; they then take little of the free memory, and never wait for more.
    pub scratch_cap: usize,
}

impl Terms {
    /// The best plan, whatever its scratch.
    pub const DEFAULT: Self = Self { policy: Policy::Best, prefer: None, scratch_cap: usize::MAX };
}

/// What became of a call.
#[derive(Debug)]
pub enum Outcome {
    /// It is queued, and its first part took this plan.
    Ran(&'static str),
    /// Nothing is queued.
    Declined(Reason),
}

/// Why a call was declined.
#[derive(Debug)]
pub enum Reason {
    /// The vendor is about as fast. The same problem, alignment and terms always give this again.
    Slower,
    /// No plan that the policy allows fits the memory that is free now.
    NoMemory,
    /// It could not be made ready.
    Failed(Error),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slower => f.write_str("no faster than cuBLAS"),
            Self::NoMemory => f.write_str("no memory for scratch"),
            Self::Failed(cause) => cause.fmt(f),
        }
    }
}

/// What one problem's first call ran, with its GPU and its request. A repeated call finds it with no hash and no lock.
pub(super) type FirstRun = OnceLock<(usize, Request, Arc<Executable>)>;

/// All that a call needs before it launches anything. It is filled in place, since it is large to move.
#[derive(Default)]
struct Ready {
    capture: Option<Capture>,
    /// One for each part.
    executables: SmallVec<[Arc<Executable>; 1]>,
    /// The parts use it in turn.
    scratch: Option<Scratch>,
    _current: Option<Current>,
}

impl Queue {
    /// Queues all the parts of a call in order, or none. With too little memory for the best plans' scratch, it takes
    /// plans that need less. [`Policy::Best`] never declines; under the others, an error means that a launch failed.
    ///
    /// # Safety
    /// Each part must meet the guarantees of [`Operands`], in this GPU's memory, which is in order on this queue or
    /// covered by `uses`.
    pub unsafe fn try_run(&self, parts: &[(&Problem, Operands)], terms: Terms, uses: &[Use]) -> Result<Outcome> {
        // SAFETY: the same contract.
        unsafe { self.try_run_again(parts, terms, uses, None) }
    }

    /// As [`try_run`](Self::try_run), with its contract. `first` belongs to the problem of a call's only part.
    #[inline(always)]
    pub(super) unsafe fn try_run_again(
        &self,
        parts: &[(&Problem, Operands)],
        terms: Terms,
        uses: &[Use],
        first: Option<&FirstRun>,
    ) -> Result<Outcome> {
        let mut ready = Ready::default();
        match self.prepare(parts, terms, first, &mut ready) {
            Ok(true) => {}
            Ok(false) => return Ok(Outcome::Declined(Reason::Slower)),
            Err(cause) if terms.policy == Policy::Best => return Err(cause),
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => return Ok(Outcome::Declined(Reason::NoMemory)),
            Err(cause) => return Ok(Outcome::Declined(Reason::Failed(cause))),
        }
        let Ready { capture, executables, scratch, .. } = &ready;
        let (address, memory) =
            scratch.as_ref().map_or((0, None), |scratch| (scratch.address, scratch.memory.as_ref()));
        self.ordered(uses, memory, *capture, || {
            parts.iter().zip(executables).try_for_each(|((problem, operands), executable)| {
                log!(DEBUG, "{problem}: {}", executable.program);
                // SAFETY: the caller vouches for the operands, and the scratch is this call's until it is dropped.
                unsafe { executable.run(&self.stream, operands, address) }
            })
        })?;
        Ok(Outcome::Ran(executables.first().map_or("none", |first| first.program.name)))
    }

    /// Plans and compiles every part, and gets the scratch. Gives `false` if the vendor is about as fast.
    #[inline]
    fn prepare(
        &self,
        parts: &[(&Problem, Operands)],
        terms: Terms,
        first: Option<&FirstRun>,
        ready: &mut Ready,
    ) -> Result<bool> {
        let Runtime { context, executor, memory, capped, .. } = self.runtime;
        ready._current = Some(context.enter()?);
        ready.capture = self.stream.capture()?;
        let Ready { capture, executables, scratch, .. } = ready;
        let (mut room, mut shortage) = (terms.scratch_cap, None);
        loop {
            for (problem, operands) in parts {
                let request = Request::new(problem, operands, terms.prefer, terms.policy, room);
                let known =
                    first.and_then(OnceLock::get).filter(|(gpu, its, _)| (*gpu, its) == (context.index, &request));
                if let Some((.., executable)) = known {
                    executables.push(executable.clone());
                    continue;
                }
                let kept = capture.is_none() && first.is_some_and(|first| first.get().is_none());
                let Some(executable) = executor.executable(problem, request, capture.is_some(), kept)? else {
                    return shortage.map_or(Ok(false), Err);
                };
                // In a capture it may stand in for a plan that uses cuBLASLt.
                if let (Some(first), None) = (first, &capture) {
                    first.get_or_init(|| (context.index, request, executable.clone()));
                }
                executables.push(executable);
            }
            let bytes = executables.iter().map(|executable| executable.scratch).max().unwrap_or(0);
            if bytes == 0 {
                return Ok(true);
            }
            let (site, mut fits) =
                (Site { stream: &self.stream, capture: *capture }, room.min(bytes).saturating_sub(1));
            let taken = match terms.policy {
                Policy::Best => memory.scratch(site, bytes, &mut fits),
                Policy::Own | Policy::Faster => capped.scratch(site, bytes, terms.scratch_cap, &mut fits),
            };
            match taken {
                // Powers of two, so that a shortage adds few plans to the cache.
                Err(cause) if cause.kind() == ErrorKind::OutOfMemory && room > 0 => {
                    (room, shortage) = (fits.checked_ilog2().map_or(0, |bits| 1 << bits), Some(cause));
                    executables.clear();
                }
                taken => {
                    *scratch = Some(taken?);
                    return Ok(true);
                }
            }
        }
    }

    /// What our own kernels would take with at most `room` bytes of scratch, beside the vendor's. Nothing is compiled.
    pub fn estimate(&self, problem: &Problem, operands: &Operands, room: usize) -> Result<Estimate> {
        self.runtime.executor.estimate(problem, Request::new(problem, operands, None, Policy::Own, room))
    }
}
