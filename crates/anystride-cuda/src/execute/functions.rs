//! The kernels that are loaded on a GPU. They are never unloaded, since the caller's graphs may hold them.

use std::ffi::CString;
use std::sync::Arc;
use std::thread;

use anystride_core::{Result, within};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::compile::{Target, image};
use crate::context::Context;
use crate::kernel::Kernel;
use crate::load::driver::{self, CUfunction, call};

/// Its lock is held while the kernel compiles, so only threads that want that same kernel wait.
type Slot = Arc<Mutex<Option<CUfunction>>>;

pub struct Functions {
    context: &'static Context,
    target: Target,
    slots: Mutex<FxHashMap<Kernel, Slot>>,
}

impl Functions {
    pub fn new(context: &'static Context, target: Target) -> Self {
        Self { context, target, slots: Mutex::default() }
    }

    /// Several kernels, of which the new ones compile side by side.
    pub fn get_all<'a>(&self, kernels: impl Iterator<Item = &'a Kernel>) -> Result<Vec<CUfunction>> {
        let slots: SmallVec<[_; 4]> = kernels.map(|kernel| (kernel, self.slot(kernel))).collect();
        if let Some(loaded) = slots.iter().map(|(_, slot)| *slot.try_lock()?).collect() {
            return Ok(loaded);
        }
        let fill = |(kernel, slot): &(&Kernel, Slot)| {
            let mut slot = slot.lock();
            slot.map_or_else(|| Ok(*slot.insert(self.load(kernel)?)), Ok)
        };
        let is_new = |slot: &Slot| slot.try_lock().is_some_and(|slot| slot.is_none());
        let mut seen = FxHashSet::default();
        let new: Vec<_> = slots.iter().filter(|(_, slot)| is_new(slot) && seen.insert(Arc::as_ptr(slot))).collect();
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        let (threads, waiting) = (if new.len() > 1 { new.len().min(cores()) } else { 0 }, Mutex::new(new.iter()));
        let next = || waiting.lock().next();
        thread::scope(|scope| {
            let help = || std::iter::from_fn(next).for_each(|slot| drop(fill(slot)));
            // If a thread does not start, or fails, this one tries that kernel again and has the error.
            (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, help)));
            if threads > 1 {
                help();
            }
            slots.iter().map(fill).collect()
        })
    }

    fn slot(&self, kernel: &Kernel) -> Slot {
        let mut slots = self.slots.lock();
        slots.get(kernel).cloned().unwrap_or_else(|| slots.entry(kernel.clone()).or_default().clone())
    }

    fn load(&self, kernel: &Kernel) -> Result<CUfunction> {
        let image = image(kernel, self.target, false)?;
        let entry = CString::new(kernel.entry()).unwrap_or_default();
        let driver = self.context.driver;
        let _current = self.context.enter_relaxed()?;
        let (mut module, mut function, mut fixed) = (Default::default(), Default::default(), 0);
        // SAFETY: the image is whole, as NVRTC made it, and each call writes one value.
        let mut load = || unsafe {
            call!(driver, cuModuleLoadData(&mut module, image.as_ptr()))?;
            call!(driver, cuModuleGetFunction(&mut function, module, entry.as_ptr()))?;
            // Launches of one kernel may ask for different amounts, so it is allowed all that there is.
            call!(driver, cuFuncGetAttribute(&mut fixed, driver::FUNC_SHARED_SIZE_BYTES, function))?;
            let dynamic = self.context.hardware.gpu.shared as i32 - fixed;
            call!(driver, cuFuncSetAttribute(function, driver::FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic))
        };
        load().map_err(|cause| within(&format!("loading {}", kernel.file), cause))?;
        Ok(function)
    }
}
