//! Grouped products, whose ends the host never reads.

use anystride::{DType, Device, Result, Tensor, copy, grouped_matmul, internal};

use crate::harness::Cuda;

mod gpu {
    use crate::harness::{Job, Scene};

    #[test]
    #[ignore = "needs a GPU"]
    fn a_captured_grouped_product_follows_new_ends() {
        Job::new(|| super::a_captured_grouped_product_follows_new_ends(&anystride::Device::cuda(0)?))
            .run(&Scene::gpu());
    }
}

/// Rows with one non-zero are repaired by the plans of halves, in whichever span they come to lie.
fn a_captured_grouped_product_follows_new_ends(gpu: &Device) -> Result<()> {
    let (cuda, is_lone) = (Cuda::enter(), |row: usize| row % 50 == 3);
    let x = Tensor::from_fn(gpu, &[300, 128], |at| f32::from(!is_lone(at[0]) || at[1] == 9))?;
    let weights = Tensor::from_fn(gpu, &[3, 128, 64], |at| at[0] as f32 + 1.0)?;
    let plans = [(DType::BF16, "tiled"), (DType::F32, "thirds"), (DType::F32, "split"), (DType::F32, "streamed")];
    for (dtype, plan) in plans {
        let (x, weights) = (copy(&x).eval_as(dtype)?, copy(&weights).eval_as(dtype)?);
        let (mut ends, mut out) =
            (Tensor::from_slice(gpu, &[3], &[100, 200, 300])?, Tensor::zeros(gpu, &[300, 64], DType::F32)?);
        let op = internal::prefer(grouped_matmul(&x, &weights, &ends), plan);
        assert_eq!(internal::plan_name(&op, &out.view())?, plan);
        let (graph, ()) = cuda.capture(gpu, || op.write_to(&mut out))?;
        drop(op);
        for new in [[1i32, 1, 299], [0, 300, 300], [130, 131, 200]] {
            copy(&Tensor::from_slice(gpu, &[3], &new)?).write_to(&mut ends)?;
            graph.replay(gpu)?;
            let weight = |row| new.iter().position(|&end| row < end as usize).map_or(0, |group| group + 1);
            let want = |at: usize| (weight(at / 64) * if is_lone(at / 64) { 1 } else { 128 }) as f32;
            assert!(out.to_vec::<f32>()?.into_iter().eq((0..300 * 64).map(want)), "{plan} with {new:?}");
        }
    }
    Ok(())
}
