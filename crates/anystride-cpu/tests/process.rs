//! What concerns the whole process: memory, pools and forks. One test runs them in turn, since they share its state.

use anystride_core::{Alpha, DType, ErrorKind, Formula, Mode, Number, Operands, Problem, Result, Value, normalise};
use anystride_cpu::{Allocation, Plan, Queue, set_limit, trim, usage};

const SIDE: usize = 128;

fn problem() -> Problem {
    let side = SIDE as isize;
    let kept = [Mode::new(SIDE, [side, 0, 0, side]), Mode::new(SIDE, [0, 1, 0, 1])];
    let formula = Formula::plain(Value::Product, DType::F64, DType::F64);
    normalise(formula, Alpha::One, &kept, &[Mode::new(SIDE, [1, side, 0, 0])]).unwrap().unwrap().0
}

/// Squares a matrix of ones into `out`.
fn square(queue: &Queue, plan: &Plan, out: &mut [f64; SIDE * SIDE]) -> Result<()> {
    let (ones, one) = (vec![1f64; SIDE * SIDE], Number::Float(1.0));
    let a = ones.as_ptr().cast();
    let operands = Operands {
        a,
        b: a,
        addend: std::ptr::null(),
        out: out.as_mut_ptr().cast(),
        extra: [std::ptr::null(); 2],
        alpha: one,
        beta: one,
    };
    // SAFETY: both arrays hold a whole matrix.
    unsafe { queue.run(&problem(), plan, &operands) }
}

fn squares_rightly(queue: &Queue) -> bool {
    let mut out = [f64::NAN; SIDE * SIDE];
    square(queue, &queue.plan(&problem(), None).unwrap(), &mut out).is_ok() && out.iter().all(|&x| x == SIDE as f64)
}

/// Whether `check` holds in a forked child, within a minute.
#[cfg(unix)]
fn holds_in_a_child(check: impl Fn() -> bool) -> bool {
    // SAFETY: the child only computes and exits, and the parent waits for it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(i32::from(!check()));
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[cfg(unix)]
fn a_forked_child_works() {
    // Only the parent's own use of rayon comes before the first fork.
    rayon::ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
    rayon::broadcast(|_| ());
    let has_helpers = || !cfg!(target_os = "linux") || std::fs::read_dir("/proc/self/task").unwrap().count() > 1;
    assert!(holds_in_a_child(|| squares_rightly(&Queue::new()) && has_helpers()));

    for queue in [Queue::new(), Queue::with_threads(2).unwrap()] {
        assert!(squares_rightly(&queue));
        assert!(holds_in_a_child(|| squares_rightly(&queue) && has_helpers()));
    }
}

fn plans_follow_the_callers_pool() {
    let queue = Queue::new();
    let [one, two] = [1, 2].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let plan = two.install(|| queue.plan(&problem(), None).unwrap());
    assert!(plan.to_string().ends_with("2 threads"), "{plan}");
    assert!(one.install(|| queue.plan(&problem(), None).unwrap().to_string().ends_with("1 thread")));
    let mut out = [f64::NAN; SIDE * SIDE];
    one.install(|| square(&queue, &plan, &mut out)).unwrap();
    assert!(out.iter().all(|&x| x == SIDE as f64));
}

fn scratch_is_reused_until_it_is_trimmed() {
    trim();
    assert!(squares_rightly(&Queue::new()));
    let after_one = usage();
    assert!(after_one.in_use == 0 && after_one.cached > 0);
    assert!(squares_rightly(&Queue::new()));
    assert_eq!(usage(), after_one);
    trim();
    assert_eq!(usage().cached, 0);
}

fn a_shortage_of_memory_is_an_error_that_leaves_the_output() {
    for bytes in [1 << 62, usize::MAX] {
        assert_eq!(Allocation::new(bytes, true).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
    set_limit(Some(1000));
    let (queue, mut out) = (Queue::new(), [7.0; SIDE * SIDE]);
    let refusal = square(&queue, &queue.plan(&problem(), None).unwrap(), &mut out).unwrap_err();
    assert_eq!((refusal.kind(), out == [7.0; SIDE * SIDE]), (ErrorKind::OutOfMemory, true));
    let half = Allocation::new(500, false).unwrap();
    assert!(Allocation::new(800, false).is_err());
    drop(half);
    assert_eq!(Allocation::new(800, false).unwrap().pointer().addr() % 64, 0);
    set_limit(None);
    assert_eq!(usage().in_use, 0);
}

#[test]
fn memory_pools_and_forks_behave() {
    #[cfg(unix)]
    a_forked_child_works();
    plans_follow_the_callers_pool();
    scratch_is_reused_until_it_is_trimmed();
    a_shortage_of_memory_is_an_error_that_leaves_the_output();
}
