//! A product of many factors as the search sees it: only labels and extents.

use anystride_core::fail;
use smallvec::SmallVec;

use super::tuning::{ELEMENT_COST, STEP_COST};
use crate::Result;
use crate::describe::Expression;

/// Distinct labels.
pub type Labels = SmallVec<[usize; 8]>;

/// An order of contraction. The factors are numbered from 0, and each pair's product takes the next number.
pub type Pairs = Vec<[usize; 2]>;

#[derive(Clone)]
pub struct Network {
    /// The extent of each label.
    pub extents: Vec<usize>,
    /// Each factor's labels, less those that nothing else has: they are summed before any product.
    pub factors: Vec<Labels>,
    /// How many factors have each label. The output counts as one.
    pub uses: Vec<usize>,
}

/// The work of an order.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub multiplies: f64,
    /// The multiplies, the traffic and the steps together.
    pub total: f64,
}

impl Network {
    pub fn new(expression: &Expression) -> Self {
        let mut uses: Vec<_> =
            (0..expression.extents.len()).map(|label| usize::from(label < expression.rank)).collect();
        expression.inputs.iter().flat_map(|input| input.labels()).for_each(|label| uses[label] += 1);
        let factors = expression.inputs.iter().map(|x| x.labels().filter(|&label| uses[label] > 1).collect()).collect();
        Self { extents: expression.extents.to_vec(), factors, uses }
    }

    /// The labels of a product that the output or other factors still need.
    pub fn kept<'a>(&'a self, a: &'a [usize], b: &'a [usize]) -> impl Iterator<Item = usize> {
        let of_a = a.iter().filter(|label| self.uses[**label] > 1 + usize::from(b.contains(label)));
        of_a.chain(b.iter().filter(|label| !a.contains(label))).copied()
    }

    /// Adds the product of two factors, which must not be used again, and gives its number.
    pub fn contract(&mut self, [a, b]: [usize; 2]) -> usize {
        let kept: Labels = self.kept(&self.factors[a], &self.factors[b]).collect();
        self.factors[a].iter().chain(&self.factors[b]).for_each(|&label| self.uses[label] -= 1);
        kept.iter().for_each(|&label| self.uses[label] += 1);
        self.factors.push(kept);
        self.factors.len() - 1
    }

    /// The network with the product of each pair among its factors.
    pub fn contracted(&self, pairs: &[[usize; 2]]) -> Self {
        let mut network = self.clone();
        pairs.iter().for_each(|&pair| _ = network.contract(pair));
        network
    }

    pub fn cost(&self, pairs: &[[usize; 2]]) -> Cost {
        let all = self.contracted(pairs).factors;
        let products = pairs.iter().zip(&all[all.len() - pairs.len()..]);
        products.map(|(&[a, b], product)| Cost::of_step(&self.extents, &all[a], &all[b], product)).sum()
    }

    /// The pairs of a path in NumPy's form, whose every step takes the factors at some positions out of the list and
    /// appends their product. `order` chooses the pairs of a step that has more than two.
    pub fn follow(&self, path: &[SmallVec<[usize; 2]>], order: impl Fn(&Self, &[usize]) -> Pairs) -> Result<Pairs> {
        let (mut network, mut pairs) = (self.clone(), Pairs::new());
        let mut list: Vec<_> = (0..self.factors.len()).collect();
        for (index, step) in path.iter().enumerate() {
            let mut positions = step.clone();
            positions.sort_unstable();
            positions.dedup();
            if positions.len() != step.len() || positions.last().is_none_or(|&last| last >= list.len()) {
                let left = list.len();
                fail!(Argument, "step {index} of the path is {step:?}; it must have distinct positions below {left}");
            }
            let group: Labels = positions.iter().rev().map(|&position| list.remove(position)).collect();
            let inner = if let [b, a] = group[..] { vec![[a, b]] } else { order(&network, &group) };
            list.push(inner.iter().fold(group[0], |_, &pair| network.contract(pair)));
            pairs.extend(inner);
        }
        if list.len() != 1 {
            fail!(
                Argument,
                "the path leaves {} of the {} operands apart; it must join all",
                list.len(),
                self.factors.len()
            );
        }
        Ok(pairs)
    }
}

/// Pairs of this many operands as a path in NumPy's form.
pub fn path(operands: usize, pairs: &[[usize; 2]]) -> Vec<[usize; 2]> {
    let mut list: Vec<_> = (0..operands).collect();
    let step = |(index, pair): (usize, &[usize; 2])| {
        let [a, b] = pair.map(|factor| list.binary_search(&factor).expect("each factor is used once"));
        list.remove(a.max(b));
        list.remove(a.min(b));
        list.push(operands + index);
        [a.min(b), a.max(b)]
    };
    pairs.iter().enumerate().map(step).collect()
}

/// The number of indices that these labels have. It saturates far above any memory, so that sums stay finite.
pub fn size(extents: &[usize], labels: impl IntoIterator<Item = usize>) -> f64 {
    labels.into_iter().map(|label| extents[label] as f64).product::<f64>().min(1e100)
}

impl Cost {
    pub fn of_step(extents: &[usize], a: &[usize], b: &[usize], product: &[usize]) -> Self {
        let multiplies = size(extents, a.iter().chain(b.iter().filter(|label| !a.contains(label))).copied());
        let elements: f64 = [a, b, product].map(|labels| size(extents, labels.iter().copied())).iter().sum();
        Self { multiplies, total: multiplies + ELEMENT_COST * elements + STEP_COST }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, x| Self {
            multiplies: sum.multiplies + x.multiplies,
            total: sum.total + x.total,
        })
    }
}
