//! Cuts labels into slices until a call's temporaries fit a limit.
//!
//! The call then runs once for each combination of slices. Slices of the output's labels write parts of the output;
//! those of summed labels add up in one more temporary. A step that lacks a cut label is repeated, which is the cost.
//!
//! `omeco`'s slicer cuts a label only to single indices, bounds only the largest temporary, and does not repeat.

use std::collections::BTreeSet;

use anystride_core::{Activation, Formula, Operand, Storage, fail};

use super::arena::Arena;
use super::network::{Network, Pairs, size};
use super::tree::Tree;
use super::tuning::MOST_GROWTH;
use super::{greedy, search};
use crate::Result;
use crate::describe::{Description, Expression, Strides};

/// A way to run a call in slices.
pub struct Cut {
    /// The extent of each label in one slice. A label's last slice may be shorter.
    pub extents: Vec<usize>,
    pub pairs: Pairs,
    /// The most bytes that live at once, the partial sums included.
    pub bytes: f64,
    /// The cost of all slices together.
    pub cost: f64,
    /// The steps of the slice that needs the most memory.
    tree: Tree,
}

struct Slicer<'a> {
    whole: &'a Description,
    /// What the first, a middle and the last slice of a sum compute. They read or write partial sums, so they may need
    /// conversions that the whole call does not.
    summing: [Description; 3],
}

/// Cuts a call whose temporaries exceed `limit`. Unless its order is `fixed`, that changes with the slices, or
/// gives way to a leaner one that fits whole.
pub fn cut(description: &Description, pairs: Pairs, fixed: bool, limit: usize) -> Result<Cut> {
    let (slicer, mut network) = (Slicer::new(description), Network::new(&description.expression));
    let mut cut = slicer.measure(&network, pairs);
    let (whole_bytes, whole_cost) = (cut.bytes, cut.cost);
    let lean = (!fixed).then(|| slicer.measure(&network, greedy::depth_first(&network)));
    let mut lean = lean.filter(|lean| lean.bytes <= limit as f64);
    while cut.bytes > limit as f64 {
        let need = format_args!("the intermediates need {whole_bytes} bytes, and the limit is {limit}");
        let Some(label) = slicer.best_label(&cut) else {
            fail!(OutOfMemory, "{need}; the smallest slices would need {}", cut.bytes);
        };
        network.extents[label] = network.extents[label].div_ceil(2);
        cut = slicer.measure(&network, if fixed { cut.pairs } else { search::improved(&network, cut.pairs) });
        if let Some(lean) = lean.take_if(|lean| lean.cost <= cut.cost) {
            return Ok(lean);
        }
        if cut.cost > MOST_GROWTH * whole_cost {
            let (bytes, growth) = (cut.bytes, cut.cost / whole_cost);
            fail!(
                OutOfMemory,
                "{need}; slices that need {bytes} would already take {growth:.0} times the work. A path of your own may need less"
            );
        }
    }
    Ok(cut)
}

/// The number of slices with these extents.
pub fn count(expression: &Expression, extents: &[usize]) -> f64 {
    expression.extents.iter().zip(extents).map(|(whole, &slice)| whole.div_ceil(slice.max(1)) as f64).product()
}

impl<'a> Slicer<'a> {
    fn new(whole: &'a Description) -> Self {
        let sums = whole.partial_sums();
        let formula = Formula { activation: Activation::None, ..whole.formula.with(Operand::Out, sums) };
        let adding = |formula: Formula| Description {
            formula: formula.with(Operand::Addend, sums),
            addend: Strides::of(&whole.out.layout, 0..),
            ..whole.clone()
        };
        Self { whole, summing: [Description { formula, ..whole.clone() }, adding(formula), adding(whole.formula)] }
    }

    /// The cut to the network's extents, in this order.
    fn measure(&self, network: &Network, pairs: Pairs) -> Cut {
        let extents = network.extents.clone();
        let sums = self.partial_sum_bytes(&extents);
        let slices = if sums > 0.0 { &self.summing[..] } else { std::slice::from_ref(self.whole) };
        let trees = slices.iter().map(|slice| Tree::new(slice, network, &pairs));
        let sized = trees.map(|tree| (Arena::new(&tree, &extents).bytes(), tree));
        let (arena, tree) = sized.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a slice");
        Cut { cost: self.cost(&tree, &extents), extents, pairs, bytes: arena + sums, tree }
    }

    fn cost(&self, tree: &Tree, extents: &[usize]) -> f64 {
        count(&self.whole.expression, extents) * tree.cost(extents).total
    }

    fn partial_sum_bytes(&self, extents: &[usize]) -> f64 {
        let Expression { rank, extents: whole, .. } = &self.whole.expression;
        let each = self.whole.partial_sums().bytes() as f64;
        if extents[*rank..] == whole[*rank..] { 0.0 } else { size(extents, 0..*rank) * each }
    }

    /// The label whose halving adds the least work for the memory that it saves.
    fn best_label(&self, cut @ Cut { tree, .. }: &Cut) -> Option<usize> {
        // The peak itself would show no gain from a label that only one of two equal peaks has.
        let bulk = |extents: &[usize]| {
            let sizes = tree.temporaries().map(|node| tree.bytes(node, extents));
            sizes.chain([self.partial_sum_bytes(extents)]).map(|bytes| bytes * bytes).sum::<f64>()
        };
        let before = bulk(&cut.extents);
        let price = |label: usize| {
            let mut extents = cut.extents.clone();
            extents[label] = extents[label].div_ceil(2);
            let (growth, saving) = ((self.cost(tree, &extents) / cut.cost).ln(), (before / bulk(&extents)).ln());
            // The first cut of a summed label may cost more memory than it saves. It is the last resort.
            if saving > 0.0 { growth / saving } else { f64::MAX }
        };

        // The candidates are the labels of the largest temporary that has any left to cut, and of the output.
        let open = |node: usize| tree.nodes[node].stored().filter(|&label| cut.extents[label] > 1);
        let largest =
            tree.temporaries().max_by(|&a, &b| size(&cut.extents, open(a)).total_cmp(&size(&cut.extents, open(b))));
        let labels: BTreeSet<_> = largest.into_iter().chain([tree.root()]).flat_map(open).collect();
        labels.into_iter().map(|label| (price(label), label)).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, label)| label)
    }
}
