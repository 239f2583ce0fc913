//! How often kernels are compiled, and a disk cache in trouble.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anystride::bf16;
use anystride::{DType, Device, Result, Tensor, abs, einsum};
use tempfile::TempDir;

use crate::harness::{Job, Scene, assert_all, is_mock};

/// A scene with an empty cache of its own.
struct Cache {
    root: TempDir,
    scene: Scene,
}

impl Cache {
    fn new(scene: Option<Scene>) -> Option<Self> {
        let root = tempfile::tempdir().unwrap();
        let scene = scene?.with("ANYSTRIDE_CACHE_DIR", root.path()).with("ANYSTRIDE_CACHE_MB", "16");
        Some(Self { root, scene: scene.with("ANYSTRIDE_LOG", "debug") })
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("kernels")
    }

    fn files(&self) -> Vec<PathBuf> {
        self.folder().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

/// The number of kernels that a run compiles, by its log.
fn compiles(job: &Job, scene: &Scene) -> usize {
    job.run(scene).matches("compiled a kernel").count()
}

/// Needs two kernels, however often it repeats them.
fn two_kernels() -> Result<()> {
    let gpu = Device::cuda(0)?;
    (0..3).try_for_each(|_| assert_all(&abs(&Tensor::full(&gpu, &[4096], -2f32)?).eval()?, 2.0))
}

fn a_warm_cache_compiles_nothing_and_a_damaged_one_heals(scene: fn() -> Option<Scene>) {
    let job = Job::new(two_kernels);
    let Some(cache) = Cache::new(scene()) else { return };
    assert_eq!([0; 2].map(|_| compiles(&job, &cache.scene)), [2, 0]);
    let files = cache.files();
    let mut bytes = fs::read(&files[0]).unwrap();
    fs::write(&files[1], &bytes[..100]).unwrap();
    bytes[200] ^= 1;
    fs::write(&files[0], bytes).unwrap();
    assert_eq!([0; 2].map(|_| compiles(&job, &cache.scene)), [2, 0]);
}

#[test]
fn mock_a_warm_cache_compiles_nothing_and_a_damaged_one_heals() {
    a_warm_cache_compiles_nothing_and_a_damaged_one_heals(Scene::mock);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_warm_cache_compiles_nothing_and_a_damaged_one_heals() {
    a_warm_cache_compiles_nothing_and_a_damaged_one_heals(|| Some(Scene::gpu()));
}

#[test]
fn mock_a_cache_that_cannot_be_written_costs_only_compiles() {
    let job = Job::new(two_kernels);
    let Some(cache) = Cache::new(Scene::mock()) else { return };
    compiles(&job, &cache.scene);
    fs::remove_file(&cache.files()[0]).unwrap();
    fs::set_permissions(cache.folder(), Permissions::from_mode(0o500)).unwrap();
    assert_eq!(compiles(&job, &cache.scene), 1, "a read-only cache is still read");
    fs::set_permissions(cache.folder(), Permissions::from_mode(0o777)).unwrap();
    assert_eq!(compiles(&job, &cache.scene), 2, "a cache that others can write is not trusted");
    assert_eq!(compiles(&job, &cache.scene.with("ANYSTRIDE_CACHE_DIR", &cache.files()[0])), 2);
}

#[test]
fn mock_a_full_disk_leaves_no_partial_file() {
    let job = Job::new(|| {
        // SAFETY: these only set this process's own limit, past which a write fails as it does on a full disk.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 1000, rlim_max: 1000 });
        }
        two_kernels()
    });
    let Some(cache) = Cache::new(Scene::mock()) else { return };
    assert_eq!(job.run(&cache.scene).matches("a kernel was not saved").count(), 2);
    assert_eq!(cache.files(), [] as [PathBuf; 0]);
}

#[test]
fn mock_several_processes_fill_one_cache_at_once() {
    let job = Job::new(two_kernels);
    let Some(cache) = Cache::new(Scene::mock()) else { return };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| job.run(&cache.scene)))));
    assert_eq!((cache.files().len(), compiles(&job, &cache.scene)), (2, 0));
}

/// Decoding with a cache of keys and values: one query for each head, against a length that grows by one.
fn attention() -> Result<()> {
    const LONGEST: usize = 2048;
    let gpu = Device::cuda(0)?;
    let ones = |shape: &[usize]| Tensor::from_slice(&gpu, shape, &vec![bf16::ONE; shape.iter().product()]);
    let (query, cached) = (ones(&[32, 1, 128])?, ones(&[32, LONGEST, 128])?);
    for length in 1..=LONGEST {
        let past = cached.view().narrow(1, 0, length)?;
        let scores = einsum("hqd,hld->hql", [query.view(), past.clone()]).alpha(1.0 / 128.0).eval()?;
        let mixed = einsum("hql,hld->hqd", [scores.view(), past]).eval_as(DType::F32)?;
        if !is_mock() || length == LONGEST {
            assert_all(&mixed, length as f32)?;
        }
    }
    Ok(())
}

fn a_growing_attention_loop_compiles_at_most_20_kernels(scene: fn() -> Option<Scene>) {
    let job = Job::new(attention);
    let Some(cache) = Cache::new(scene()) else { return };
    job.run(&cache.scene.with("ANYSTRIDE_LOG", "off"));
    eprintln!("the attention loop compiled {} kernels", cache.files().len());
    assert!((1..=20).contains(&cache.files().len()));
}

#[test]
fn mock_a_growing_attention_loop_compiles_at_most_20_kernels() {
    a_growing_attention_loop_compiles_at_most_20_kernels(Scene::mock);
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_a_growing_attention_loop_compiles_at_most_20_kernels() {
    a_growing_attention_loop_compiles_at_most_20_kernels(|| Some(Scene::gpu()));
}
