//! What this processor has: instruction sets and caches.

use std::sync::LazyLock;

use anystride_core::{DType, Result, fail, within};

use crate::kernels::{self, Kernels, TwinKernels};
use crate::tuning::{self, Processor};

/// The environment variable that forces an instruction set.
const FORCE: &str = "ANYSTRIDE_ISA";

/// All that plans know of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The bytes in a vector register.
    pub vector: usize,
    /// The vectors in a row of the widest tile.
    pub tile_vectors: usize,
    /// The bytes of one core's first-level data cache.
    pub l1: usize,
    /// The bytes of one core's second-level cache.
    pub l2: usize,
    /// The bytes of the last cache, which cores share.
    pub l3: usize,
    pub processor: &'static Processor,
    /// Whether the streaming kernels can read half-precision floats as they are.
    pub widens_halves: bool,
    /// Whether there are kernels for twins of bf16, and they are the faster way.
    pub has_twins: bool,
}

impl Target {
    /// The most bytes of an operand that the last cache is taken to hold.
    pub fn cached_bytes(&self) -> usize {
        self.l3 / tuning::STREAMING_SHARE
    }
}

/// An instruction set that this processor has.
pub struct Machine {
    pub kernels: &'static Kernels,
    pub twins: Option<&'static TwinKernels>,
    pub target: Target,
}

/// Every instruction set that this processor has, best first.
pub fn available() -> &'static [Machine] {
    static MACHINES: LazyLock<Vec<Machine>> = LazyLock::new(|| {
        let [l1, l2, l3] = [(1, tuning::L1_RANGE), (2, tuning::L2_RANGE), (3, tuning::L3_RANGE)]
            .map(|(level, range)| cache_bytes(level).unwrap_or(0).clamp(*range.start(), *range.end()));
        let processor = processor();
        let machine = |kernels @ &Kernels { vector, tile_vectors, .. }| {
            let widens_halves = kernels.streaming(DType::F16, DType::F32).is_some();
            let twins = kernels::detect_twins(kernels).filter(|_| processor.twins);
            let has_twins = twins.is_some();
            Machine {
                kernels,
                twins,
                target: Target { vector, tile_vectors, l1, l2, l3, processor, widens_halves, has_twins },
            }
        };
        kernels::detect().into_iter().map(machine).collect()
    });
    &MACHINES
}

impl Machine {
    /// The same as if it had no last cache and a Zen 4's tuning, so that small tests meet the ways of large operands.
    pub fn without_l3(&self) -> &'static Self {
        let (twins, processor) = (kernels::detect_twins(self.kernels), &Processor::ZEN_4);
        let target = Target { l3: 0, processor, has_twins: twins.is_some(), ..self.target };
        Box::leak(Box::new(Self { kernels: self.kernels, twins, target }))
    }
}

/// The instruction set of this name, if the processor has it.
pub fn named(name: &str) -> Result<&'static Machine> {
    if let Some(machine) = available().iter().find(|machine| machine.kernels.name.eq_ignore_ascii_case(name)) {
        return Ok(machine);
    }
    let names: Vec<_> = available().iter().map(|machine| machine.kernels.name).collect();
    fail!(Unavailable, "this processor has no instruction set `{name}`; it has {}", names.join(", "))
}

/// The instruction set that the environment names, or else the best.
#[inline(always)]
pub fn chosen() -> Result<&'static Machine> {
    static CHOSEN: LazyLock<Result<&Machine>> = LazyLock::new(|| match std::env::var_os(FORCE) {
        Some(name) if !name.is_empty() => named(&name.to_string_lossy()).map_err(|error| within(FORCE, error)),
        _ => Ok(&available()[0]),
    });
    CHOSEN.as_ref().copied().map_err(Clone::clone)
}

/// This processor's row of the table.
fn processor() -> &'static Processor {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::__cpuid;
        let (is_amd, signature) = (__cpuid(0).ebx.to_le_bytes() == *b"Auth", __cpuid(1).eax);
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        let model = signature >> 4 & 0xf | signature >> 12 & 0xf0;
        match (family, model) {
            (0x19, 0x00..=0x0f | 0x20..=0x5f) if is_amd => return &Processor::ZEN_3,
            (0x19, _) if is_amd => return &Processor::ZEN_4,
            (0x1a.., _) if is_amd => return &Processor::ZEN_5,
            _ => {}
        }
    }
    &Processor::USUAL
}

/// The size of a data cache, where the system tells it. Asking about the first core, not the current one, gives the
/// same blocks and so the same bits on every run, even where the cores differ.
fn cache_bytes(level: usize) -> Option<usize> {
    let read = |index: usize, file: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{file}")).ok()
    };
    (0..4).find_map(|index| {
        if read(index, "level")?.trim().parse() != Ok(level) || read(index, "type")?.trim() == "Instruction" {
            return None;
        }
        Some(read(index, "size")?.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10)
    })
}
