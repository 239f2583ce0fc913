//! The devices that tests run on, and the environment's settings.

use std::str::FromStr;
use std::sync::LazyLock;

use anystride::{Device, internal};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A device, and the threads that call it.
pub struct Queue {
    pub name: String,
    pub device: Device,
    /// A CPU device without threads of its own uses those of its caller's pool.
    pool: Option<ThreadPool>,
}

impl Queue {
    fn new(name: &str, device: Device) -> Self {
        Self { name: name.into(), device, pool: None }
    }

    /// Calls `work` from this queue's threads.
    pub fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// The CPU or the first GPU.
pub struct Place {
    /// For each instruction set, or for the GPU, queues that must all give the same bits.
    pub groups: Vec<Vec<Queue>>,
}

impl Place {
    /// Each of this CPU's instruction sets, with several numbers of threads.
    pub fn cpu() -> &'static Self {
        static CPU: LazyLock<Place> = LazyLock::new(|| {
            let group = |(name, device): (&str, Device)| {
                let queue = |threads| Queue {
                    pool: Some(ThreadPoolBuilder::new().num_threads(threads).build().unwrap()),
                    ..Queue::new(&format!("{name} × {threads}"), device.clone())
                };
                [3, 1, 2, 8].map(queue).into()
            };
            let mut groups: Vec<Vec<_>> = internal::cpu_instruction_sets().unwrap().into_iter().map(group).collect();
            // The first instruction set is the default one.
            groups[0][2] = Queue::new("with_threads(2)", Device::cpu().with_threads(2).unwrap());
            Place { groups }
        });
        &CPU
    }

    /// Two streams of the first GPU.
    pub fn gpu() -> &'static Self {
        static GPU: LazyLock<anystride::Result<Place>> = LazyLock::new(|| {
            let gpu = Device::cuda(0)?;
            let other = gpu.new_stream()?;
            Ok(Place { groups: vec![vec![Queue::new("the default stream", gpu), Queue::new("another stream", other)]] })
        });
        GPU.as_ref().expect("this test needs a GPU")
    }

    /// Runs a test's body here.
    pub fn run(&self, body: impl FnOnce(&Self)) {
        body(self);
    }

    /// One device of each group.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.groups.iter().map(|group| &group[0].device)
    }

    /// The device for work that is too slow to repeat with each instruction set.
    pub fn first(&self) -> &Device {
        &self.groups[0][0].device
    }
}

/// The value of an environment variable.
pub fn setting<T: FromStr>(name: &str, default: T) -> T {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty());
    text.map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is `{text}`, which is not a number")))
}
