//! The variables that set the number of threads. Each setting gets a process of its own.

use std::process::Command;

use anystride_cpu::Queue;

#[test]
fn openmps_number_of_threads_counts_unless_rayons_does() {
    if std::env::var_os("ONLY_DESCRIBE").is_some() {
        return println!("{}", Queue::new().describe());
    }
    let cores = std::thread::available_parallelism().unwrap().get();
    let settings = [("", "1", 1), ("", "5,2", 5), ("3", "1", 3), ("0", "1", 1), ("", "0", cores), ("", "all", cores)];
    for (rayon, openmp, threads) in settings {
        let variables = [("ONLY_DESCRIBE", ""), ("RAYON_NUM_THREADS", rayon), ("OMP_NUM_THREADS", openmp)];
        let child = Command::new(std::env::current_exe().unwrap()).arg("--nocapture").envs(variables).output().unwrap();
        let text = String::from_utf8(child.stdout).unwrap();
        assert!(text.contains(&format!(", {threads} thread")), "{variables:?}: {text}");
    }
}
