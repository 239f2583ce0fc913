//! Makes einsum a candle `CustomOp2`, with gradients. It reads candle's views where they lie, on the CPU.
//!
//!     cargo run --release --manifest-path examples/candle/Cargo.toml

use anystride::{Element, View, ViewMut, einsum};
use candle_core::{CpuStorage, CustomOp2, Device, Error, Layout, Result, Shape, Tensor, Var, WithDType, bail};

/// The labels of the two operands and of the result. For gradients, each label must be in two of the three.
struct Einsum([&'static str; 3]);

impl Einsum {
    fn compute<T: Element + WithDType>(
        &self,
        operands: [(&[T], &Layout); 2],
    ) -> anystride::Result<(CpuStorage, Shape)> {
        let signed = |layout: &Layout| layout.stride().iter().map(|&stride| stride as isize).collect::<Vec<_>>();
        let [a, b] = operands
            .map(|(values, layout)| View::from_slice(values, layout.dims(), &signed(layout), layout.start_offset()));
        let [of_a, of_b, of_out] = self.0;
        let op = einsum(&format!("{of_a},{of_b}->{of_out}"), [a?, b?]);

        // candle owns the result's memory, so we write into that.
        let layout = Layout::contiguous(op.result()?.0);
        let mut values = vec![T::from_f64(0.0); layout.shape().elem_count()];
        op.write_to(ViewMut::from_slice(&mut values, layout.dims(), &signed(&layout), 0)?)?;
        Ok((T::to_cpu_storage_owned(values), layout.shape().clone()))
    }
}

impl CustomOp2 for Einsum {
    fn name(&self) -> &'static str {
        "einsum"
    }

    fn cpu_fwd(&self, a: &CpuStorage, of_a: &Layout, b: &CpuStorage, of_b: &Layout) -> Result<(CpuStorage, Shape)> {
        match (a, b) {
            (CpuStorage::F16(a), CpuStorage::F16(b)) => self.compute([(a, of_a), (b, of_b)]),
            (CpuStorage::BF16(a), CpuStorage::BF16(b)) => self.compute([(a, of_a), (b, of_b)]),
            (CpuStorage::F32(a), CpuStorage::F32(b)) => self.compute([(a, of_a), (b, of_b)]),
            (CpuStorage::F64(a), CpuStorage::F64(b)) => self.compute([(a, of_a), (b, of_b)]),
            _ => bail!("einsum takes two tensors of one float dtype"),
        }
        .map_err(Error::wrap)
    }

    /// An operand's gradient is the einsum in which it has changed places with the result.
    fn bwd(&self, a: &Tensor, b: &Tensor, _: &Tensor, grad: &Tensor) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [of_a, of_b, of_out] = self.0;
        Ok((Some(grad.apply_op2(b, Self([of_out, of_b, of_a]))?), Some(a.apply_op2(grad, Self([of_a, of_out, of_b]))?)))
    }
}

fn main() -> Result<()> {
    // Attention scores from one tensor of batch, position, query or key, head and feature: no transposes, no copies.
    let packed = Var::randn(0f64, 1.0, (2, 50, 2, 4, 16), &Device::Cpu)?;
    let (queries, keys) = (packed.get_on_dim(2, 0)?, packed.get_on_dim(2, 1)?);
    let ours = queries.apply_op2(&keys, Einsum(["bqhd", "bkhd", "bhqk"]))?;

    let theirs = queries.permute((0, 2, 1, 3))?.contiguous()?.matmul(&keys.permute((0, 2, 3, 1))?.contiguous()?)?;
    let gradient = |scores: &Tensor| -> Result<Tensor> {
        scores.sqr()?.mean_all()?.backward()?.remove(&packed).ok_or_else(|| Error::msg("no gradient"))
    };
    for (name, ours, theirs) in [("gradient", gradient(&ours)?, gradient(&theirs)?), ("scores", ours, theirs)] {
        let difference: f64 = (&ours - theirs)?.abs()?.max_all()?.to_scalar()?;
        println!("{name} {:?}: within {difference:.0e} of candle's own", ours.dims());
        assert!(difference < 1e-12);
    }
    Ok(())
}
