// Groups, or a batch of pointers, of any dtypes: each thread adds up one element of the output. It suits tiny members,
// and serves all that no tiled kernel takes.
//
// Constants: those of the headers.
#include "async.cuh"
#include "groups/span.cuh"

constexpr int THREADS = 256;
// The terms that one accumulator takes in sequence.
constexpr int RUN = 1 << 16;

// The first group that ends after this place, or the number of groups if none does.
DEVICE Index group_at(const Spans& table, Index place) {
    Index first = 0;
    for (Index last = table.count; first < last;) {
        const Index middle = first + (last - first) / 2;
        table.spans[middle].end <= place ? first = middle + 1 : last = middle;
    }
    return first;
}

struct Arguments {
    Operands operands;
    const Spans* table;
    Index count; // of the output's elements
    Modes<1> batch, m, n, k;
};

KERNEL(singly, THREADS) {
    await_predecessor();
    const Index index = Index(blockIdx.x) * THREADS + threadIdx.x;
    if (index >= count)
        return;
    const Index line = n.modes[0].extent.quotient(index), column = index - line * n.count;
    Index member = m.modes[0].extent.quotient(line), first = 0, end = k.count;
    const Index row = line - member * m.count;
    if constexpr (CUT == Cut::K) {
        first = table->spans[member].start, end = table->spans[member].end;
    } else if constexpr (CUT != Cut::None) {
        member = group_at(*table, CUT == Cut::M ? row : column);
        if (member == batch.count)
            member = end = 0;
    }

    const Operands own = member_of(operands, batch.offsets(member)) + m.offsets(row) + n.offsets(column);
    Sum total = {};
    for (; first < end; first += RUN) {
        Sum sum = {};
#pragma unroll 4
        for (Index term = first; term < min(end, first + RUN); ++term)
            sum = multiply_add(factor_a(own.a[k.offsets(term).a]), factor_b(own.b[k.offsets(term).b]), sum);
        total = add(total, sum);
    }
    *own.out = own.finish(total, HAS_ADDEND ? *own.addend : Addend{});
}
