//! Plans a spread of problems for four generations of GPU, and compiles every kernel template for each. It needs NVRTC
//! but no GPU.

mod cubin;
mod extremes;
#[path = "../hardware/mod.rs"]
mod hardware;
mod spread;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;
use std::{env, thread};

use anystride_cuda::gpu::Gpu;
use anystride_cuda::kernel::wait;
use anystride_cuda::plan::{Offer, Task, offers};
use anystride_cuda::program::{Launch, Program};
use anystride_cuda::{PLANS, compile, nvrtc_version};
use cubin::Cubin;

const GPUS: [Gpu; 4] = [hardware::H100, hardware::A100, hardware::RTX_4090, hardware::RTX_5090];

/// Each GPU, with what each plan offers it for each task.
static PROGRAMS: LazyLock<[(Gpu, Vec<Program>); 4]> = LazyLock::new(|| {
    let tasks = spread::tasks();
    let plan_all = |gpu| (gpu, tasks.iter().flat_map(|task| programs(task, &gpu)).collect());
    thread::scope(|scope| GPUS.map(|gpu| scope.spawn(move || plan_all(gpu))).map(|thread| thread.join().unwrap()))
});

/// Where every plan wants scratch, what is offered without any comes too.
fn programs(task: &Task, gpu: &Gpu) -> Vec<Program> {
    let mut programs: Vec<_> = lowered(task, gpu, usize::MAX);
    assert!(!programs.is_empty(), "no plan takes {task:?}");
    if programs.iter().all(|program| program.scratch > 0) {
        programs.extend(lowered(task, gpu, 0));
    }
    programs
}

/// The program of each offer that fits the room. It takes the scratch that the offer named, but for alignment.
fn lowered(task: &Task, gpu: &Gpu, room: usize) -> Vec<Program> {
    let lower = |offer: Offer| {
        let program = offer.lower(task, gpu).unwrap_or_else(|| panic!("{} does not lower {task:?}", offer.plan));
        assert_eq!(program.scratch.div_ceil(256), offer.scratch.div_ceil(256), "{program}");
        assert!(program.scratch <= offer.scratch, "{program}");
        program
    };
    offers(task, gpu, room).filter(|offer| offer.scratch <= room).map(lower).collect()
}

fn assert_within_limits(program: &Program, gpu: &Gpu) {
    let about = format!("{program} on sm_{}", gpu.capability);
    for &Launch { grid: [x, y, z], threads, shared, ref arguments, .. } in program.launches() {
        assert!(shared <= gpu.shared, "{about}: {shared} bytes of shared memory");
        assert!((1..=1024).contains(&threads), "{about}: {threads} threads");
        assert!((1..1 << 31).contains(&x) && [y, z].iter().all(|n| (1..1 << 16).contains(n)), "{about}: grid");
        assert!(arguments.bytes.len() <= 4096, "{about}: too many bytes of arguments");
    }
}

#[test]
fn every_plan_is_reached_and_keeps_within_each_gpus_limits() {
    let mut reached = BTreeSet::new();
    for (gpu, programs) in &*PROGRAMS {
        for program in programs {
            reached.insert(program.name);
            assert_within_limits(program, gpu);
        }
    }
    assert_eq!(reached, PLANS.iter().copied().collect());
}

#[test]
fn every_template_compiles_for_each_gpu_and_matches_its_launch() {
    if let Err(cause) = nvrtc_version() {
        assert!(env::var_os("CI").is_none(), "CI must compile the kernels, but: {cause}");
        // Written past the test runner's capture, which would hide it.
        return drop(writeln!(std::io::stderr(), "\nCompiling the kernels is skipped: {cause}"));
    }
    let chosen = choose();
    let templates: BTreeSet<_> = chosen.iter().map(|(_, launch)| launch.kernel.file.to_owned()).collect();
    let mut files = BTreeSet::new();
    list_templates(&Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels"), "", &mut files);
    files.remove("wait.cu");
    assert_eq!(templates, files, "the spread of problems must reach every template");
    eprintln!("compiling {} kernels", chosen.len());

    let waiting = Mutex::new(chosen);
    let next = || waiting.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(gpu, launch)| check(gpu, launch)));
        }
    });
    GPUS.iter().for_each(|gpu| check(gpu, &wait(Duration::ZERO)));
}

/// `scripts/test.sh` also runs this with NVRTC 12.8, which gives up overlapping them more readily.
#[test]
fn ptxas_keeps_the_products_of_wgmma_asynchronous() {
    let mut seen = HashSet::new();
    let programs = PROGRAMS[0].1.iter().filter(|program| program.summary.contains("wgmma"));
    let launches = programs.flat_map(Program::launches).filter(|launch| launch.kernel.constants.contains("TILE_N 128"));
    for launch in launches.filter(|launch| seen.insert((launch.kernel.file, launch.cluster > 1))) {
        if nvrtc_version().is_ok() {
            check(&hardware::H100, launch);
        }
    }
    assert!(seen.len() >= 3, "{seen:?}");
}

/// For each template and GPU, the few kernels that show the most values of its constants that no other has shown.
/// `ANYSTRIDE_TEST_VARIANTS` sets how many.
fn choose() -> Vec<(&'static Gpu, &'static Launch)> {
    let variants = env::var("ANYSTRIDE_TEST_VARIANTS").map_or(5, |text| text.parse().expect("it is a number"));
    let (mut chosen, mut shown) = (Vec::new(), HashSet::new());
    for (gpu, programs) in &*PROGRAMS {
        let (mut by_template, mut known) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new());
        for launch in programs.iter().flat_map(Program::launches).filter(|launch| known.insert(&launch.kernel)) {
            by_template.entry(launch.kernel.file).or_default().push(launch);
        }
        for (template, mut candidates) in by_template {
            for _ in 0..candidates.len().min(variants) {
                let values = |launch: &'static Launch| launch.kernel.constants.lines().map(|value| (template, value));
                let news = |index: &usize| values(candidates[*index]).filter(|value| !shown.contains(value)).count();
                let best = candidates.swap_remove((0..candidates.len()).max_by_key(news).unwrap());
                shown.extend(values(best));
                chosen.push((gpu, best));
            }
        }
    }
    chosen
}

fn check(gpu: &Gpu, launch: &Launch) {
    let about = format!("{} for sm_{} with {:?}", launch.kernel.file, gpu.capability, launch.kernel.constants);
    let image = compile(&launch.kernel, gpu).unwrap_or_else(|cause| panic!("{about}: {cause}"));
    let cubin = Cubin::read(&image, launch.kernel.entry(), gpu);
    assert_eq!(cubin.parameters, [launch.arguments.bytes.len()], "{about}: arguments' sizes");
    assert!(cubin.shared + launch.shared <= gpu.shared, "{about}: {} + {} bytes shared", cubin.shared, launch.shared);
    assert!(launch.threads as usize <= cubin.most_threads, "{about}: {} threads", launch.threads);
}

#[test]
#[cfg(debug_assertions)]
fn a_kernel_whose_arguments_are_exchanged_does_not_compile() {
    let mut programs = PROGRAMS[0].1.iter().flat_map(Program::launches);
    let mut kernel = programs.find(|launch| launch.kernel.entry() == "map_rows").unwrap().kernel.clone();
    kernel.checks = kernel.checks.replace(".a,", ".c,").replace(".b,", ".a,").replace(".c,", ".b,");
    let cause = compile(&kernel, &hardware::H100).expect_err("the pointers of a and b are in each other's places");
    assert!(nvrtc_version().is_err() || cause.to_string().contains("operands.a"), "{cause}");
}

fn list_templates(folder: &Path, prefix: &str, names: &mut BTreeSet<String>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            list_templates(&entry.path(), &format!("{name}/"), names);
        } else if name.ends_with(".cu") {
            names.insert(name);
        }
    }
}
