//! Property tests of each CPU plan, with each instruction set and several numbers of threads.

plan_tests! { cpu, anystride_cpu::PLANS:
    map(Some("map")) {
        all, 60: small_map SmallMap;
        all, 12: convert Convert;
        all, 4: large_map LargeMap, transpose Transpose, outer Outer;
    }
    reduce(Some("reduce")) {
        all, 4: dot Dot, gemv Gemv, axis_sum AxisSum;
    }
    small(Some("small")) {
        all, 8: many_tiny ManyTiny;
    }
    skinny(Some("skinny")) {
        all, 4: few_rows FewRows, gemv Gemv;
    }
    packed(Some("packed")) {
        all, 4: tiles Tiles, modes Modes, many_small ManySmall;
        all, 2: split_k SplitK;
    }
    usual(None) {
        all, 200: small_product SmallProduct, equation Equation;
        all, 4: tiny_output TinyOutput, many_small ManySmall, tall_tiny TallTiny;
    }
}
