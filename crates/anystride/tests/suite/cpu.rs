//! Property tests of each CPU plan, with each instruction set and several numbers of threads.

plan_tests! { cpu, anystride_cpu::PLANS:
    map(Some("map")) {
        (all, complex, mixed, converted), 60: small_map SmallMap;
        (all, complex, converted), 12: convert Convert;
        (all, complex, mixed), 4: large_map LargeMap, transpose Transpose, outer Outer;
    }
    reduce(Some("reduce")) {
        (all, complex, mixed, converted), 4: dot Dot, gemv Gemv, axis_sum AxisSum;
    }
    small(Some("small")) {
        (all, complex, mixed), 8: many_tiny ManyTiny;
    }
    skinny(Some("skinny")) {
        (all, complex, mixed), 4: few_rows FewRows, gemv Gemv;
    }
    packed(Some("packed")) {
        (all, complex, mixed), 4: tiles Tiles, modes Modes, many_small ManySmall;
        (all, complex, mixed, converted), 2: split_k SplitK;
    }
    usual(None) {
        all, 200: small_product SmallProduct, equation Equation;
        (complex, mixed, converted), 100: mixed_product SmallProduct, mixed_equation Equation;
        (all, complex, mixed), 4: tiny_output TinyOutput, many_small ManySmall, tall_tiny TallTiny;
    }
}
