//! Grouped products, whose ends the host never reads.

use anystride::{DType, Device, Result, Tensor, bf16, copy, grouped_matmul};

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

fn a_captured_grouped_product_follows_new_ends(gpu: &Device) -> Result<()> {
    let cuda = Cuda::enter();
    let x = Tensor::full(gpu, &[300, 64], bf16::ONE)?;
    let weights = Tensor::from_fn(gpu, &[3, 64, 64], |index| bf16::from_f32(index[0] as f32 + 1.0))?;
    let (mut ends, mut out) =
        (Tensor::from_slice(gpu, &[3], &[100, 200, 300])?, Tensor::zeros(gpu, &[300, 64], DType::F32)?);
    let (graph, ()) = cuda.capture(gpu, || grouped_matmul(&x, &weights, &ends).write_to(&mut out))?;
    for new in [[1, 1, 299], [0, 300, 300], [130, 131, 200]] {
        copy(&Tensor::from_slice(gpu, &[3], &new)?).write_to(&mut ends)?;
        graph.replay(gpu)?;
        let want = |at: i32| new.iter().position(|&end| at / 64 < end).map_or(0.0, |group| 64.0 * (group as f32 + 1.0));
        assert_eq!(out.to_vec::<f32>()?, (0..300 * 64).map(want).collect::<Vec<_>>(), "{new:?}");
    }
    Ok(())
}
