//! Child processes, the mock driver, and the caller's side of CUDA.

mod cuda;
mod job;
mod work;

pub use cuda::{Account, Cuda, Graph, lent_again, set_mock};
pub use job::{Job, Scene};
pub use work::{Work, assert_all, each_plan, is_mock, real_plans};

/// Declares `mock::NAME` and `gpu::NAME` for each function of a `&Device`, each in its own process.
macro_rules! on_mock_and_gpu {
    ($($name:ident),* $(,)?) => {
        mod mock {
            $(#[test]
            fn $name() {
                let job = $crate::harness::Job::new(|| super::$name(&anystride::Device::cuda(0)?));
                $crate::harness::Scene::mock().map(|scene| job.run(&scene));
            })*
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $name() {
                let job = $crate::harness::Job::new(|| super::$name(&anystride::Device::cuda(0)?));
                job.run(&$crate::harness::Scene::gpu());
            })*
        }
    };
}
