//! Property tests of each GPU plan. Nearly every case compiles a kernel, so they are few.
//!
//! With `ANYSTRIDE_TEST_SCALE=0` each test runs only its first two cases, one dense and one wild. That reaches every
//! plan and family, and is quick enough for compute-sanitizer.

plan_tests! { gpu, anystride_cuda::PLANS:
    map(Some("map")) {
        all, 4: small_map SmallMap, large_map LargeMap, transpose Transpose, convert Convert, outer Outer;
    }
    reduce(Some("reduce")) {
        all, 4: dot Dot, gemv Gemv, axis_sum AxisSum, tiny_output TinyOutput, few_rows FewRows;
    }
    small(Some("small")) {
        all, 4: many_tiny ManyTiny, many_small ManySmall, tall_tiny TallTiny;
    }
    tiled(Some("tiled")) {
        [u8 U8, i8 I8, f16 F16, bf16 BF16], 6: tiles Tiles, modes Modes, split_k SplitK;
        [i8 I8, bf16 BF16], 3: many_tiles ManyTiles, few_rows FewRows, many_small ManySmall;
    }
    tiled_portable(Some("tiled-portable")) {
        all, 4: tiles Tiles;
        all, 2: modes Modes, split_k SplitK;
        [f16 F16, f32 F32, f64 F64], 2: many_tiles ManyTiles, small_product SmallProduct;
    }
    repack(Some("repack")) {
        [i8 I8, i32 I32, f16 F16, bf16 BF16, f32 F32, f64 F64], 4: tiles Tiles, modes Modes;
    }
    digits(Some("digits")) {
        [i32 I32], 4: tiles Tiles, modes Modes;
    }
    split(Some("split")) {
        [f32 F32], 4: tiles Tiles, modes Modes, split_k SplitK;
        [f32 F32], 2: many_tiles ManyTiles;
    }
    streamed(Some("streamed")) {
        [f32 F32], 8: tiles Tiles, modes Modes, few_rows FewRows;
        [f32 F32], 3: many_tiles ManyTiles, split_k SplitK;
    }
    thirds(Some("thirds")) {
        [f32 F32], 6: tiles Tiles, modes Modes, split_k SplitK, few_rows FewRows, tall_tiny TallTiny;
        [f32 F32], 3: many_tiles ManyTiles, tiny_output TinyOutput, many_small ManySmall;
    }
    thirds_portable(Some("thirds-portable")) {
        [f32 F32], 4: tiles Tiles, modes Modes, split_k SplitK, few_rows FewRows;
    }
    vendor(Some("vendor")) {
        [f16 F16, bf16 BF16, f32 F32, f64 F64], 8: tiles Tiles, split_k SplitK;
    }
    blocks(Some("blocks")) {}
    parts(Some("parts")) {}
    widened(Some("widened")) {}
    usual(None) {
        (all, complex, mixed, converted), 3: small_product SmallProduct, equation Equation;
        converted, 3: small_map SmallMap, gemv Gemv, tiles Tiles;
    }
}
