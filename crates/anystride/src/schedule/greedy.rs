//! The orders that always take the product which frees the most memory, or which is the smallest.
//!
//! `omeco` has one too, but it breaks ties by the order of a randomly keyed hash table, so its orders, and with them
//! the result's bits, would differ from run to run.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use rustc_hash::FxHashMap;

use super::network::{Network, Pairs, size};
use super::tuning::{HOPELESS, MOST_PARTNERS};

/// The pairs that join a group of the network's factors into one, by the better of two rules.
pub fn pairs(network: &Network, group: &[usize]) -> Pairs {
    let [freeing, smallest] = [1.0, 0.0].map(|credit| by_rule(network, group, credit, Ties::Oldest));
    let [usual, other] = [&freeing, &smallest].map(|pairs| network.cost(pairs));
    if other.total < usual.total && other.multiplies <= usual.multiplies { smallest } else { freeing }
}

/// An order of all the factors that keeps few products at once, since it goes on with the last wherever that is as good.
pub fn depth_first(network: &Network) -> Pairs {
    by_rule(network, &Vec::from_iter(0..network.factors.len()), 1.0, Ties::Newest)
}

/// Which of two equal offers is taken. The oldest give a balanced tree, and the newest a deep one.
#[derive(Clone, Copy, PartialEq)]
enum Ties {
    Oldest,
    Newest,
}

fn by_rule(network: &Network, group: &[usize], credit: f64, ties: Ties) -> Pairs {
    let mut greedy = Greedy {
        network: network.clone(),
        credit,
        ties,
        live: BTreeSet::new(),
        holders: FxHashMap::default(),
        offers: BinaryHeap::new(),
    };
    group.iter().for_each(|&factor| greedy.admit(factor));
    let mut pairs = Pairs::new();
    while let Some(Reverse(Offer { pair, .. })) = greedy.offers.pop() {
        if pair.iter().all(|factor| greedy.live.contains(factor)) {
            pair.into_iter().for_each(|factor| greedy.retire(factor));
            let product = greedy.network.contract(pair);
            greedy.admit(product);
            pairs.push(pair);
        }
    }

    // What is left shares no label, or is hopeless. The smallest go first.
    let Greedy { mut network, live, .. } = greedy;
    let by_size = |network: &Network, factor: usize| Reverse((elements(network, factor) as u128, factor));
    let mut apart: BinaryHeap<_> = live.into_iter().map(|factor| by_size(&network, factor)).collect();
    while let (Some(Reverse((_, a))), Some(Reverse((_, b)))) = (apart.pop(), apart.pop()) {
        let product = network.contract([a, b]);
        apart.push(by_size(&network, product));
        pairs.push([a, b]);
    }
    pairs
}

struct Greedy {
    network: Network,
    /// What an element of the two factors, which their product frees, counts against one of the product.
    credit: f64,
    ties: Ties,
    /// The factors that no product has taken yet.
    live: BTreeSet<usize>,
    /// The live factors that have each label.
    holders: FxHashMap<usize, BTreeSet<usize>>,
    /// Some have lost a factor since they were made.
    offers: BinaryHeap<Reverse<Offer>>,
}

/// A pair that shares a label. The least offer is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// How many elements their product adds.
    growth: i128,
    age: Reverse<usize>,
    pair: [usize; 2],
}

impl Greedy {
    fn admit(&mut self, factor: usize) {
        let (network, mut partners) = (&self.network, BTreeSet::<usize>::new());
        for &label in &network.factors[factor] {
            let holders = self.holders.entry(label).or_default();
            partners.extend(holders.iter().rev().take(MOST_PARTNERS));
            holders.insert(factor);
        }
        let age = Reverse(if self.ties == Ties::Newest { factor } else { 0 });
        for partner in partners {
            let product = size(&network.extents, network.kept(&network.factors[partner], &network.factors[factor]));
            let growth = product - self.credit * (elements(network, partner) + elements(network, factor));
            if product < HOPELESS {
                self.offers.push(Reverse(Offer { growth: growth as i128, age, pair: [partner, factor] }));
            }
        }
        self.live.insert(factor);
    }

    fn retire(&mut self, factor: usize) {
        for label in &self.network.factors[factor] {
            self.holders.entry(*label).or_default().remove(&factor);
        }
        self.live.remove(&factor);
    }
}

fn elements(network: &Network, factor: usize) -> f64 {
    size(&network.extents, network.factors[factor].iter().copied())
}
