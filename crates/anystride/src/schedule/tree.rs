//! The steps of a call with temporaries, before they have layouts: what each reads, and which labels it writes.

use anystride_core::{Activation, Alpha, Storage, Value};
use smallvec::SmallVec;

use super::arithmetic::{self, Arithmetic};
use super::network::{Cost, Labels, Network, size};
use crate::DType;
use crate::describe::{Description, Strides};

type Parts = SmallVec<[usize; 2]>;

/// An input, or what one step writes.
pub struct Node {
    pub labels: Labels,
    /// The labels along which it repeats without taking memory: an input's broadcasts, which its conversions keep.
    pub repeated: Labels,
    pub dtype: DType,
    /// The nodes that the step reads: at most two factors, and then any addend. An input has none.
    pub parts: Parts,
    /// How many of those are factors.
    pub factors: usize,
    pub value: Value,
}

/// The factors and any addend, then the temporaries, each after its parts, and last the output. Each node is read once.
pub struct Tree {
    pub nodes: Vec<Node>,
    pub inputs: usize,
    /// The step that applies alpha, the addend and the activation. At most a conversion follows it.
    pub epilogue: usize,
}

struct Builder<'a> {
    description: &'a Description,
    nodes: Vec<Node>,
}

impl Node {
    /// The labels that take memory.
    pub fn stored(&self) -> impl Iterator<Item = usize> {
        self.labels.iter().copied().filter(|label| !self.repeated.contains(label))
    }
}

impl Tree {
    /// The steps that contract these pairs. Each input is first summed over its lone labels, if it has any.
    pub fn new(description: &Description, network: &Network, pairs: &[[usize; 2]]) -> Self {
        let input = |(strides, dtype): (&Strides, DType)| Node {
            labels: strides.labels().collect(),
            repeated: strides.labels().filter(|&label| strides.along(label) == 0).collect(),
            dtype,
            parts: Parts::new(),
            factors: 0,
            value: Value::Identity,
        };
        let factors = description.expression.inputs.iter().zip(description.factors.iter().map(|factor| factor.dtype));
        let addend = description.formula.addend().map(|dtype| (&description.addend, dtype));
        let mut builder = Builder { description, nodes: factors.chain(addend).map(input).collect() };
        let inputs = builder.nodes.len();
        let (value, parts) = builder.value(network, pairs);
        let epilogue = builder.finish(value, parts, addend.map(|_| inputs - 1));
        Self { nodes: builder.nodes, inputs, epilogue }
    }

    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// Whether a node holds an input's values.
    pub fn is_input_or_converted(&self, node: usize) -> bool {
        node < self.inputs || (self.nodes[node].value == Value::Convert && self.nodes[node].parts[0] < self.inputs)
    }

    /// The nodes between the inputs and the output.
    pub fn temporaries(&self) -> std::ops::Range<usize> {
        self.inputs..self.root()
    }

    /// The size of a node's elements, if the labels have these extents.
    pub fn bytes(&self, node: usize, extents: &[usize]) -> f64 {
        size(extents, self.nodes[node].stored()) * self.nodes[node].dtype.bytes() as f64
    }

    pub fn cost(&self, extents: &[usize]) -> Cost {
        let labels = |node: &Node, side: usize| {
            node.parts[..node.factors].get(side).map_or(&[][..], |&part| &self.nodes[part].labels)
        };
        let steps = self.nodes[self.inputs..].iter();
        steps.map(|node| Cost::of_step(extents, labels(node, 0), labels(node, 1), &node.labels)).sum()
    }
}

impl Builder<'_> {
    /// Adds all steps of the value but the last, and gives that one's function and factors.
    fn value(&mut self, network: &Network, pairs: &[[usize; 2]]) -> (Value, Parts) {
        let (value, inputs) = (self.description.formula.value, self.description.factors.len());
        if self.description.is_absent() {
            return (Value::Identity, Parts::new());
        } else if arithmetic::has_unsigned_sign(self.description) {
            return (Value::Product, [self.convert(0, DType::Bool), 1].into());
        } else if value != Value::Product || inputs == 1 || self.description.expression.extras.is_some() {
            return (value, (0..inputs).collect());
        }
        // The node of each of the network's factors.
        let mut node_of = Vec::new();
        let mut factors = network.contracted(pairs).factors;
        factors.pop();
        for (factor, labels) in factors.into_iter().enumerate() {
            let parts = match factor.checked_sub(inputs) {
                None if labels.len() == self.nodes[factor].labels.len() => None,
                None => Some(Parts::from_elem(factor, 1)),
                Some(pair) => Some(pairs[pair].map(|part| node_of[part]).into()),
            };
            node_of.push(parts.map_or(factor, |parts| self.intermediate(Value::Product, parts, labels)));
        }
        (value, pairs[pairs.len() - 1].map(|part| node_of[part]).into())
    }

    /// Adds the steps from the value's last to the output, and gives the one with the epilogue.
    fn finish(&mut self, mut value: Value, mut parts: Parts, addend: Option<usize>) -> usize {
        let description @ Description { formula, expression, accumulator, .. } = self.description;
        let labels: Labels = (0..expression.rank).filter(|&label| expression.extents[label] != 1).collect();
        let terms = self.terms(&parts, &labels);
        let arithmetic = Arithmetic::of_formula(description, || terms);
        let is_fused =
            Arithmetic::of_value(description, || terms) == arithmetic && arithmetic::takes_epilogue(description, value);
        if value != Value::Identity && !is_fused {
            let is_used = |label: &usize| parts.iter().any(|&part| self.nodes[part].labels.contains(label));
            // Groups differ even along a label that neither factor has.
            let kept = labels.iter().copied().filter(|label| is_used(label) || expression.extras.is_some()).collect();
            parts = Parts::from_elem(self.intermediate(value, parts, kept), 1);
            value = Value::Identity;
        }

        let is_plain = description.alpha == Alpha::One && formula.activation == Activation::None && addend.is_none();
        if value == Value::Identity && is_plain {
            return self.push(Value::Convert, parts, labels, formula.out());
        }
        let has_complex = accumulator.is_complex() || self.dtypes(&parts).any(|dtype| dtype.is_complex());
        let parts = self.admit(arithmetic, value, parts, has_complex);
        let addend = addend.map(|addend| self.admit(arithmetic, value, Parts::from_elem(addend, 1), has_complex)[0]);
        let is_last = arithmetic.writes(formula.out(), has_complex);
        let dtype = if is_last { formula.out() } else { arithmetic.accumulator(accumulator.is_complex()) };
        let epilogue = self.push(value, parts, labels, dtype);
        self.nodes[epilogue].parts.extend(addend);
        if !is_last {
            self.convert(epilogue, formula.out());
        }
        epilogue
    }

    /// Adds a step that writes accumulators. For a bool result they become bools again, so that no count can wrap.
    fn intermediate(&mut self, value: Value, parts: Parts, labels: Labels) -> usize {
        let arithmetic = Arithmetic::of_value(self.description, || self.terms(&parts, &labels));
        let has_complex = self.dtypes(&parts).any(|dtype| dtype.is_complex());
        let dtype = arithmetic.accumulator(has_complex && value != Value::Abs);
        let parts = self.admit(arithmetic, value, parts, has_complex);
        let sums = self.push(value, parts, labels, dtype);
        if self.description.formula.out() == DType::Bool { self.convert(sums, DType::Bool) } else { sums }
    }

    /// Converts those of a step's factors that it cannot read as they are.
    fn admit(&mut self, arithmetic: Arithmetic, value: Value, parts: Parts, is_complex: bool) -> Parts {
        let dtypes: SmallVec<[_; 2]> = self.dtypes(&parts).collect();
        let admitted = |(index, part): (usize, usize)| {
            let partner = dtypes.get(1 - index).map(|&other| (value, other));
            arithmetic.conversion(dtypes[index], partner, is_complex).map_or(part, |dtype| self.convert(part, dtype))
        };
        parts.into_iter().enumerate().map(admitted).collect()
    }

    fn convert(&mut self, part: usize, dtype: DType) -> usize {
        let node = self.push(Value::Convert, Parts::from_elem(part, 1), self.nodes[part].labels.clone(), dtype);
        self.nodes[node].repeated = self.nodes[part].repeated.clone();
        node
    }

    fn push(&mut self, value: Value, parts: Parts, labels: Labels, dtype: DType) -> usize {
        self.nodes.push(Node { labels, repeated: Labels::new(), dtype, factors: parts.len(), parts, value });
        self.nodes.len() - 1
    }

    fn dtypes(&self, parts: &[usize]) -> impl Iterator<Item = DType> {
        parts.iter().map(|&part| self.nodes[part].dtype)
    }

    /// The length of the sums of a step that keeps these labels.
    fn terms(&self, parts: &[usize], kept: &[usize]) -> f64 {
        let mut labels: Labels = parts.iter().flat_map(|&part| &self.nodes[part].labels).copied().collect();
        labels.sort_unstable();
        labels.dedup();
        size(&self.description.expression.extents, labels.into_iter().filter(|label| !kept.contains(label)))
    }
}
