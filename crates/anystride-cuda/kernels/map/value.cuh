// One element of a map.
//
// Constants: VALUE, and those of formula.cuh.
#pragma once
#include "formula.cuh"

enum class Value { Product, Identity, Abs, AbsBackward, Convert, Zero };

template <class T>
DEVICE T magnitude(T x) {
    if constexpr (is_float<T>)
        return fabs(x);
    else
        return x < 0 ? multiply(x, T(-1)) : x;
}

// Operands that the formula does not use may hold anything.
DEVICE Out evaluate(const Operands& operands, Input a, Input b, Addend addend) {
    const Sum x = widen(a), y = widen(b);
    if constexpr (VALUE == Value::Zero)
        return Out{};
    else if constexpr (VALUE == Value::Convert)
        return convert<Out>(a);
    else if constexpr (VALUE == Value::Product)
        return operands.finish(multiply(x, y), addend);
    else if constexpr (VALUE == Value::Abs)
        return operands.finish(magnitude(x), addend);
    else if constexpr (VALUE == Value::AbsBackward)
        return operands.finish(multiply(y, x > 0 ? Sum(1) : x < 0 ? Sum(-1) : Sum(0)), addend);
    else
        return operands.finish(x, addend);
}
