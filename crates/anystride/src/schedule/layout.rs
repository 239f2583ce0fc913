//! The order of each temporary's axes, which is chosen for the step that reads it.
//!
//! From the output down, a temporary gets its reader's batch labels, then those that the reader sums, and last the
//! rest, in the order that the reader writes them. So the reader's modes merge, and its fastest one is the same in
//! what it reads and what it writes.

use std::cmp::Reverse;

use anystride_core::Value;

use super::network::Labels;
use super::tree::Tree;
use crate::describe::{Description, Strides};

/// Each node's stored labels, slowest first.
pub fn orders(tree: &Tree, description: &Description, out: &Strides) -> Vec<Labels> {
    let expression = &description.expression;
    let strides =
        |node: usize| (node < tree.inputs).then(|| expression.inputs.get(node).unwrap_or(&description.addend));
    let mut orders: Vec<Labels> = tree.nodes.iter().map(|node| node.stored().collect()).collect();
    orders[tree.root()].sort_by_key(|&label| Reverse(out.along(label).unsigned_abs()));
    // Where no step has a wish, labels keep the order that they have in some input.
    let mut usual = vec![0; expression.extents.len()];
    for input in &expression.inputs {
        input.labels().for_each(|label| usual[label] = input.along(label).unsigned_abs());
    }

    for reader in (tree.inputs..tree.nodes.len()).rev() {
        let (parts, written) = (&tree.nodes[reader].parts, orders[reader].clone());
        let factors = &parts[..tree.nodes[reader].factors];
        let input = factors.iter().find_map(|&part| strides(part));
        let place = |label: &usize| {
            let is_shared = factors.len() == 2 && factors.iter().all(|&part| tree.nodes[part].labels.contains(label));
            match written.iter().position(|kept| kept == label) {
                Some(position) if is_shared => Place::Batch(position),
                Some(position) => Place::Own(position),
                None => Place::Summed(Reverse(input.map_or(usual[*label], |x| x.along(*label).unsigned_abs())), *label),
            }
        };
        for &part in parts.iter().filter(|&&part| part >= tree.inputs) {
            match (tree.nodes[part].value, tree.nodes[part].parts.first().and_then(|&from| strides(from))) {
                // A converted input stays as the reader would have found it.
                (Value::Convert, Some(input)) => {
                    orders[part].sort_by_key(|&x| Reverse((input.along(x).unsigned_abs(), input.along(x))))
                }
                _ => orders[part].sort_by_cached_key(place),
            }
        }
    }
    orders
}

/// Where a label goes in a temporary.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// With its position in what the reader writes.
    Batch(usize),
    /// With its stride in the other factor, and its number, so that two temporaries agree.
    Summed(Reverse<usize>, usize),
    Own(usize),
}
