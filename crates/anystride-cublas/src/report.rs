//! What became of each call.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

/// The shapes that get rows of their own. Later ones share a row for each routine, dtype and outcome.
const MOST_ROWS: usize = 2000;
const OTHER_SHAPES: [i64; 4] = [i64::MIN; 4];

/// Why a call was passed on before the back end saw it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Arguments,
    Arithmetic,
    Attribute,
    Context,
    DevicePointers,
    Dtype,
    Epilogue,
    NoProduct,
    Overlap,
    /// It is anystride's own call of cuBLASLt, and is not reported.
    Own,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::Arguments => "invalid arguments",
            Self::Arithmetic => "a reduced, emulated or tuned compute mode",
            Self::Attribute => "a descriptor's attribute that we lack",
            Self::Context => "not a GPU's primary context",
            Self::DevicePointers => "alpha and beta are in the GPU's memory",
            Self::Dtype => "dtypes that we do not take",
            Self::Epilogue => "an epilogue that we lack",
            Self::NoProduct => "a size or alpha is 0",
            Self::Overlap => "the output overlaps itself or an input",
            Self::Own => "anystride's own call",
        }
    }
}

/// The kind of call that a row counts.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shape {
    pub routine: &'static str,
    /// The factors' and the output's.
    pub dtypes: [&'static str; 2],
    /// batch, m, n and k.
    pub sizes: [i64; 4],
}

/// The plan that ran a call, or why none did.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Outcome {
    Taken(&'static str),
    Passed(&'static str),
}

/// The count of one row.
#[derive(Clone, Copy)]
pub struct Row(&'static AtomicU64);

impl Row {
    #[inline]
    pub fn add(self) {
        self.0.fetch_add(1, Relaxed);
    }
}

static ROWS: LazyLock<Mutex<FxHashMap<(Shape, Outcome), Row>>> = LazyLock::new(Mutex::default);
/// The process that made the rows. A child of a fork has its parent's.
static COUNTING_PROCESS: AtomicU32 = AtomicU32::new(0);

/// The row that counts such calls.
pub fn row(shape: Shape, outcome: Outcome) -> Row {
    let mut rows = ROWS.lock();
    if let Some(&row) = rows.get(&(shape, outcome)) {
        return row;
    }
    COUNTING_PROCESS.store(std::process::id(), Relaxed);
    let shape = if rows.len() < MOST_ROWS { shape } else { Shape { sizes: OTHER_SHAPES, ..shape } };
    *rows.entry((shape, outcome)).or_insert_with(|| Row(Box::leak(Box::default())))
}

/// A copy of a text that lives for good, made once.
pub fn intern(text: &str) -> &'static str {
    static TEXTS: LazyLock<Mutex<FxHashSet<&str>>> = LazyLock::new(Mutex::default);
    let mut texts = TEXTS.lock();
    texts.get(text).copied().unwrap_or_else(|| {
        let kept = &*String::from(text).leak();
        texts.insert(kept);
        kept
    })
}

/// The PyTorch operation that a taken call counts as.
#[derive(Clone, Copy)]
pub enum Counter {
    Mm,
    Addmm,
    Bmm,
    Baddbmm,
    Addmv,
    Addr,
}

static TAKEN: [AtomicU64; Counter::COUNT] = [const { AtomicU64::new(0) }; Counter::COUNT];

impl Counter {
    pub const COUNT: usize = Self::Addr as usize + 1;

    pub fn add(self) {
        TAKEN[self as usize].fetch_add(1, Relaxed);
    }

    pub fn totals() -> [u64; Self::COUNT] {
        TAKEN.each_ref().map(|total| total.load(Relaxed))
    }
}

/// A summary and a table, with the most work first.
pub fn text() -> String {
    let mut rows: Vec<_> =
        ROWS.lock().iter().map(|(&(shape, outcome), row)| (shape, outcome, row.0.load(Relaxed))).collect();
    if rows.is_empty() {
        return "anystride: saw no products".to_owned();
    }
    let work = |&(shape, _, calls): &(Shape, Outcome, u64)| {
        shape.sizes.iter().map(|&size| size.max(0) as f64).product::<f64>() * calls as f64
    };
    rows.sort_by(|x, y| work(y).total_cmp(&work(x)).then(x.cmp(y)));
    let calls: u64 = rows.iter().map(|&(.., calls)| calls).sum();
    let taken: u64 = rows.iter().filter(|row| matches!(row.1, Outcome::Taken(_))).map(|&(.., calls)| calls).sum();

    let mut table = vec![["calls", "routine", "dtype", "m x n x k", "outcome"].map(String::from)];
    table.extend(rows.into_iter().map(|(shape, outcome, calls)| {
        let dtypes = match shape.dtypes {
            [input, out] if input == out => input.to_owned(),
            [input, out] => format!("{input} to {out}"),
        };
        let sizes = match shape.sizes {
            OTHER_SHAPES => "other shapes".to_owned(),
            [1, m, n, k] => format!("{m} x {n} x {k}"),
            [batch, m, n, k] => format!("{batch} of {m} x {n} x {k}"),
        };
        let outcome = match outcome {
            Outcome::Taken(plan) => format!("taken: {plan}"),
            Outcome::Passed(reason) => format!("passed on: {reason}"),
        };
        [calls.to_string(), shape.routine.to_owned(), dtypes, sizes, outcome]
    }));
    let [w0, w1, w2, w3] = [0, 1, 2, 3].map(|column| table.iter().map(|cells| cells[column].len()).max().unwrap_or(0));
    let mut text = format!("anystride: took {taken} of {calls} products");
    for [calls, routine, dtypes, sizes, outcome] in table {
        _ = write!(text, "\n{calls:>w0$}  {routine:w1$}  {dtypes:w2$}  {sizes:w3$}  {outcome}");
    }
    text
}

/// Writes a line to standard error, in one piece, and does not mind if that is closed.
pub fn print(text: &str) {
    _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Prints the report of a process that has made products, or that `anystride run --report` started itself.
pub extern "C" fn print_if_asked() {
    let Some(started) = crate::settings::variable("ANYSTRIDE_REPORT").filter(|value| value != "0") else { return };
    let (process, counting) = (std::process::id(), COUNTING_PROCESS.load(Relaxed));
    if counting == process || counting == 0 && started == process.to_string() {
        print(&text());
    }
}
