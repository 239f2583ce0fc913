//! Running a test's body in a child process, in an environment of the test's choosing.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, process, thread};

const IN_CHILD: &str = "ANYSTRIDE_TEST_CHILD";
const FINISHED: &str = "the test's body finished";

/// The calling test's body.
pub struct Job {
    test: String,
}

impl Job {
    /// Comes first in a test. In the child it runs the body and exits.
    pub fn new(body: impl FnOnce() -> anystride::Result<()>) -> Self {
        if env::var_os(IN_CHILD).is_some() {
            body().unwrap();
            eprintln!("{FINISHED}");
            process::exit(0);
        }
        Self { test: thread::current().name().expect("the runner names each test's thread").to_owned() }
    }

    /// Runs the body, which must succeed, and gives what it wrote to standard error.
    pub fn run(&self, scene: &Scene) -> String {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&self.test, "--exact", "--nocapture", "--include-ignored"]).env(IN_CHILD, "1");
        command.envs(scene.variables.iter().cloned()).stdout(Stdio::null());
        // SAFETY: `alarm` may be called after a fork. It ends a child that hangs.
        unsafe { command.pre_exec(|| Ok(_ = libc::alarm(600))) };
        let output = command.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success() && errors.contains(FINISHED), "{}: {errors}", output.status);
        eprint!("{errors}");
        errors
    }
}

/// A child's environment.
#[derive(Clone, Default)]
pub struct Scene {
    variables: Vec<(&'static str, OsString)>,
}

impl Scene {
    #[must_use]
    pub fn with(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut scene = self.clone();
        scene.variables.push((name, value.as_ref().to_owned()));
        scene
    }

    /// The machine's own driver, for a test that is marked `#[ignore = "needs a GPU"]`.
    pub fn gpu() -> Self {
        Self::default()
    }

    /// The mock driver with the real NVRTC, or `None` after saying why the tests are skipped.
    pub fn mock() -> Option<Self> {
        static MOCK: LazyLock<Option<Scene>> = LazyLock::new(|| {
            let found = anystride_cuda::nvrtc_version().map_err(|cause| cause.to_string()).and_then(|_| build_mock());
            let library = found.inspect_err(|cause| skip(cause)).ok()?;
            Some(
                Scene::default()
                    .with("ANYSTRIDE_DRIVER", library)
                    .with("ANYSTRIDE_CUBLASLT", "none")
                    .with("MOCK_GPUS", "1"),
            )
        });
        MOCK.clone()
    }
}

/// Written past the test runner's capture, which would hide it.
fn skip(cause: &str) {
    let _ = writeln!(std::io::stderr(), "\nThe mock tests are skipped: {cause}");
}

/// Builds the mock beside the test's executable, once for each version of its source.
fn build_mock() -> Result<PathBuf, String> {
    let source = include_str!("mock_driver.c");
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(source);
    let library = env::current_exe().unwrap().with_file_name(format!(".mock-driver-{hash:x}.so"));
    if !library.exists() {
        let partial = library.with_extension(process::id().to_string());
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-O1", "-pthread", "-x", "c", "-", "-o"]).arg(&partial).stdin(Stdio::piped());
        let mut cc = cc.spawn().map_err(|cause| format!("cc cannot be run: {cause}"))?;
        cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        assert!(cc.wait().unwrap().success(), "the mock driver does not compile");
        fs::rename(partial, &library).unwrap();
    }
    Ok(library)
}
