//! Decides a product's pairs, from its path or by search, and its slices.

use anystride_core::{Value, fail};

use super::arena::Arena;
use super::network::{self, Network, Pairs};
use super::tree::Tree;
use super::{greedy, search, slices};
use crate::Result;
use crate::describe::{Call, Description, Expression};

/// No machine has this much memory, and slices of it would never end. Sums of sizes are exact below it.
const MOST_BYTES: f64 = (1u64 << 53) as f64;

/// The order in which a call with temporaries runs.
pub struct Order {
    pairs: Pairs,
    pub(super) tree: Tree,
    /// The extent of each label in one slice: the whole, unless it is cut.
    pub extents: Vec<usize>,
    /// The most bytes of temporaries that live at once.
    pub bytes: usize,
}

impl Order {
    pub fn new(call: &Call, description: &Description) -> Result<Self> {
        let expression = &description.expression;
        let network = Network::new(expression);
        let pairs = match &call.options.path {
            Some(path) => network.follow(path, greedy::pairs)?,
            None => search::pairs(&network),
        };
        let tree = Tree::new(description, &network, &pairs);
        let bytes = Arena::new(&tree, &network.extents).bytes();
        if bytes >= MOST_BYTES {
            fail!(OutOfMemory, "an intermediate is too large: together they need {bytes:.1e} bytes or more");
        }
        let Some(limit) = call.options.max_bytes.filter(|&limit| bytes > limit as f64) else {
            return Ok(Self { pairs, tree, extents: network.extents, bytes: bytes as usize });
        };
        // A slice is an einsum of narrowed inputs.
        if expression.copies_last
            || expression.extras.is_some()
            || matches!(description.formula.value, Value::Abs | Value::AbsBackward)
        {
            fail!(OutOfMemory, "the conversions need {bytes} bytes, and the limit is {limit}");
        }
        let cut = slices::cut(description, pairs, call.options.path.is_some(), limit)?;
        let tree = Tree::new(description, &network, &cut.pairs);
        Ok(Self { pairs: cut.pairs, tree, extents: cut.extents, bytes: cut.bytes as usize })
    }

    /// The pairs in NumPy's form.
    pub fn path(&self) -> Vec<[usize; 2]> {
        network::path(self.pairs.len() + 1, &self.pairs)
    }

    /// The shape of each pair's product in one slice, with its axes in no particular order.
    pub fn product_shapes(&self) -> impl Iterator<Item = Vec<usize>> {
        let products = self.tree.nodes.iter().filter(|node| node.factors == 2);
        products.map(|node| node.labels.iter().map(|&label| self.extents[label]).collect())
    }

    /// The multiplies of all slices together.
    pub fn multiplies(&self, expression: &Expression) -> f64 {
        slices::count(expression, &self.extents) * self.tree.cost(&self.extents).multiplies
    }
}

/// Refuses a path that does not suit the operands, also where the call would not use it.
#[inline]
pub fn check_path(call: &Call, expression: &Expression) -> Result<()> {
    match &call.options.path {
        Some(path) => Network::new(expression).follow(path, greedy::pairs).map(drop),
        None => Ok(()),
    }
}
