//! A product for each plan, whose result is known without an oracle.

use anystride::{DType, Device, Op, Result, Tensor, View, copy, einsum, internal};

/// Whether this process runs on the mock driver, whose kernels write nothing.
pub fn is_mock() -> bool {
    std::env::var_os("MOCK_GPUS").is_some()
}

/// Reads a view of f32 or i32 on its own queue. On a real GPU, every element must be `want`.
#[track_caller]
pub fn assert_all<'a>(view: impl Into<View<'a>>, want: f32) -> Result<()> {
    let view = view.into();
    let values = match view.dtype() {
        DType::I32 => view.to_vec::<i32>()?.into_iter().map(|value| value as f32).collect(),
        _ => view.to_vec::<f32>()?,
    };
    let wrong = values.into_iter().enumerate().find(|&(_, got)| got != want);
    assert!(is_mock() || wrong.is_none(), "(index, value) is {wrong:?}, but every value should be {want}");
    Ok(())
}

/// `out = a b`, where `b` is all ones and `a` is one value throughout.
pub struct Work {
    pub plan: &'static str,
    pub a: Tensor,
    b: Tensor,
    pub out: Tensor,
}

impl Work {
    /// A product of these sizes that prefers a plan.
    pub fn new(device: &Device, plan: &'static str, dtype: DType, [batch, m, n, k]: [usize; 4]) -> Result<Self> {
        let one = Tensor::full(device, &[], 1f32)?;
        let ones = |shape: &[usize]| copy(one.view().broadcast_to(shape)?).eval_as(dtype);
        let out = Tensor::zeros(device, &[batch, m, n], dtype.accumulator())?;
        Ok(Self { plan, a: ones(&[batch, m, k])?, b: ones(&[batch, n, k])?, out })
    }

    /// Sets all of `a`, and gives what the output should then hold.
    pub fn fill(&mut self, value: f32) -> Result<f32> {
        let (one, shape) = (Tensor::full(self.a.device(), &[], value)?, self.a.shape().to_vec());
        copy(one.view().broadcast_to(&shape)?).write_to(&mut self.a)?;
        Ok(value * shape[2] as f32)
    }

    pub fn op(&self) -> Op<'_> {
        product(self.plan, &self.a, &self.b)
    }

    /// Queues it on a queue of the operands' GPU.
    pub fn run(&mut self, queue: &Device) -> Result<()> {
        product(self.plan, &self.a, &self.b).on(queue).write_to(&mut self.out)
    }
}

fn product<'a>(plan: &'static str, a: &'a Tensor, b: &'a Tensor) -> Op<'a> {
    internal::prefer(einsum("bmk,bnk->bmn", [a, b]), plan)
}

/// The plans for ordinary products of one real dtype that can run here.
pub fn real_plans(device: &Device) -> impl Iterator<Item = &'static str> + use<> {
    let is_real =
        |plan: &&str| !["blocks", "parts", "widened", "singly", "scaled", "dequantized", "quantize"].contains(plan);
    internal::plans(device).iter().copied().filter(is_real).filter(|&plan| plan != "vendor" || !is_mock())
}

/// One product that takes each of those. Where a plan can split k, and so needs scratch, it does.
pub fn each_plan(device: &Device) -> Result<Vec<Work>> {
    let work = |plan| {
        let (dtype, sizes) = match plan {
            "map" => (DType::F32, [3, 100, 70, 1]),
            "reduce" => (DType::F32, [1, 1, 1, 1 << 20]),
            "small" => (DType::F32, [50_000, 3, 3, 3]),
            "tiled" | "tiled-portable" => (DType::BF16, [1, 128, 128, 1 << 15]),
            "repack" => (DType::BF16, [1, 511, 511, 511]),
            "digits" => (DType::I32, [1, 256, 256, 256]),
            "split" | "streamed" => (DType::F32, [1, 512, 512, 512]),
            "thirds" | "thirds-portable" | "direct" => (DType::F32, [1, 64, 64, 1 << 17]),
            "vendor" => (DType::BF16, [1, 256, 256, 1 << 14]),
            other => panic!("no product is listed for the plan `{other}`"),
        };
        let work = Work::new(device, plan, dtype, sizes)?;
        assert_eq!(internal::plan_name(&work.op(), &work.out.view())?, plan);
        Ok(work)
    };
    real_plans(device).map(work).collect()
}
