//! The steps of a product with temporaries, before they have layouts: what each reads, and which labels it writes.

use anystride_core::{Storage, Value};
use smallvec::SmallVec;

use super::network::{Cost, Labels, Network, size};
use crate::DType;
use crate::describe::Expression;

/// An input, or what one step writes.
pub struct Node {
    pub labels: Labels,
    pub dtype: DType,
    /// The one or two nodes that the step reads; none for an input.
    pub parts: SmallVec<[usize; 2]>,
    pub value: Value,
}

/// The inputs, then the temporaries, each after its parts, and last the output. Each node is read once.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub inputs: usize,
}

impl Tree {
    /// The steps that contract these pairs. Each input is first summed over its lone labels, if it has any.
    pub fn new(expression: &Expression, dtype: DType, network: &Network, pairs: &[[usize; 2]]) -> Self {
        let input = |labels| Node { labels, dtype, parts: SmallVec::new(), value: Value::Identity };
        let nodes: Vec<_> = expression.inputs.iter().map(|strides| input(strides.labels().collect())).collect();
        let mut tree = Self { inputs: nodes.len(), nodes };

        // The node of each of the network's factors.
        let mut node_of = Vec::new();
        for (factor, labels) in network.contracted(pairs).factors.into_iter().enumerate() {
            node_of.push(match factor.checked_sub(tree.inputs) {
                None if labels.len() == tree.nodes[factor].labels.len() => factor,
                None => tree.push(Value::Product, &[factor], labels),
                Some(pair) => {
                    let parts = tree.in_one_dtype(pairs[pair].map(|part| node_of[part]));
                    tree.push(Value::Product, &parts, labels)
                }
            });
        }
        tree
    }

    fn push(&mut self, value: Value, parts: &[usize], labels: Labels) -> usize {
        let dtype = self.nodes[parts[0]].dtype.accumulator();
        self.nodes.push(Node { labels, dtype, parts: parts.into(), value });
        self.nodes.len() - 1
    }

    /// Widens an input that meets an intermediate, since both factors of a product have one dtype.
    fn in_one_dtype(&mut self, parts: [usize; 2]) -> [usize; 2] {
        let mixed = self.nodes[parts[0]].dtype != self.nodes[parts[1]].dtype;
        parts.map(|part| match &self.nodes[part] {
            Node { dtype, labels, .. } if mixed && *dtype != dtype.accumulator() => {
                self.push(Value::Convert, &[part], labels.clone())
            }
            _ => part,
        })
    }

    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// The nodes between the inputs and the output.
    pub fn temporaries(&self) -> std::ops::Range<usize> {
        self.inputs..self.root()
    }

    /// The size of a node's elements, if the labels have these extents.
    pub fn bytes(&self, node: usize, extents: &[usize]) -> f64 {
        let Node { labels, dtype, .. } = &self.nodes[node];
        size(extents, labels.iter().copied()) * dtype.bytes() as f64
    }

    pub fn cost(&self, extents: &[usize]) -> Cost {
        let labels = |node: &Node, side: usize| node.parts.get(side).map_or(&[][..], |&part| &self.nodes[part].labels);
        let steps = self.nodes[self.inputs..].iter();
        steps.map(|node| Cost::of_step(extents, labels(node, 0), labels(node, 1), &node.labels)).sum()
    }
}
