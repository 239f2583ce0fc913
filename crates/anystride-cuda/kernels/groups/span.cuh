// The table through which kernels find the members of a grouped product.
//
// Constants: CUT, the role that `ends` cuts into groups; POINTERS, whether the operands are arrays of pointers.
#pragma once
#include "formula.cuh"

enum class Cut { None, M, N, K };

// A piece of the cut role, which belongs to one group. Past the last end comes a group of its own, whose value is 0.
struct Span {
    Index group, start, end; // `end` is the group's
};

struct Spans {
    Index count;
    Span spans[1]; // and so on
};

// The operands of one member, which are `at` from the call's own.
DEVICE Operands member_of(const Operands& all, const Offsets& at) {
#if POINTERS
    Out* const out = reinterpret_cast<Out* const*>(all.out)[at.out];
    return {reinterpret_cast<const InputA* const*>(all.a)[at.a],
            reinterpret_cast<const InputB* const*>(all.b)[at.b],
            reinterpret_cast<const Addend*>(out),
            out,
            all.alpha,
            all.beta};
#else
    return all + at;
#endif
}
