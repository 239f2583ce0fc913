//! Improves an order by simulated annealing, with `omeco`'s rotations of the contraction tree.
//!
//! The seed is fixed and the effort follows the estimated cost, never the clock, so a network always gets one order.
//! The sweeps are ours, since `omeco`'s own can start only from its greedy order, which does not repeat.

use omeco::expr_tree::{DecompositionType, ExprTree, Rule, ScratchSpace, apply_rule_mut};
use omeco::utils::fast_log2sumexp2;

use super::greedy;
use super::network::{Network, Pairs};
use super::tuning::{
    COOLING, ELEMENT_COST, FIRST_SWEEPS, HOPELESS, IDLE_CHANGE, MOST_IDLE_ROUNDS, MOVE_COST, MOVES, MULTIPLIES_MARGIN,
    SEARCH_SHARE,
};

/// A good order for the whole network, which never costs more than the greedy one.
pub fn pairs(network: &Network) -> Pairs {
    let all: Vec<_> = (0..network.factors.len()).collect();
    improved(network, greedy::pairs(network, &all))
}

/// An order that costs no more than `best`, in all and, but for a margin, in multiplies.
pub fn improved(network: &Network, mut best: Pairs) -> Pairs {
    let (start, products) = (network.cost(&best), best.len());
    let (mut least, mut rng) = (start.total, fastrand::Rng::with_seed(0));
    let (mut sweeps, mut moves, mut idle_rounds) = (FIRST_SWEEPS, 0, 0);
    // A small tree has few shapes, which few sweeps all visit.
    while products > 1 && sweeps <= FIRST_SWEEPS * (products - 1).pow(2) && idle_rounds < MOST_IDLE_ROUNDS {
        moves += sweeps * products;
        if least >= HOPELESS || moves as f64 > (SEARCH_SHARE * least / MOVE_COST).clamp(*MOVES.start(), *MOVES.end()) {
            break;
        }
        let tried = anneal(network, &best, sweeps, &mut rng);
        let cost = network.cost(&tried);
        idle_rounds = if (cost.total / least - 1.0).abs() < IDLE_CHANGE { idle_rounds + 1 } else { 0 };
        if cost.total < least && cost.multiplies <= MULTIPLIES_MARGIN * start.multiplies {
            (best, least) = (tried, cost.total);
        }
        sweeps *= 2;
    }
    best
}

fn anneal(network: &Network, pairs: &[[usize; 2]], sweeps: usize, rng: &mut fastrand::Rng) -> Pairs {
    let log_extents: Vec<_> = network.extents.iter().map(|&extent| (extent as f64).log2()).collect();
    let log_cost = |multiplies, elements: f64| fast_log2sumexp2(multiplies, elements + ELEMENT_COST.log2());
    let (mut tree, mut scratch) = (to_tree(network, pairs), ScratchSpace::new(log_extents.len()));
    for sweep in 1..=sweeps {
        let cooled = sweep as f64 / sweeps as f64;
        // The last sweeps only go downhill.
        let coldness = if cooled > 0.9 { f64::MAX } else { COOLING.start + cooled * (COOLING.end - COOLING.start) };
        let mut pending = vec![&mut tree];
        while let Some(node) = pending.pop() {
            if let Some(&rule) = rng.choice(Rule::applicable_rules(node, DecompositionType::Tree))
                && let Some(change) = scratch.rule_diff(node, rule, &log_extents, true)
            {
                let rise = log_cost(change.tc1, change.rw1) - log_cost(change.tc0, change.rw0);
                if rise <= 0.0 || rng.f64() < (-coldness * rise).exp() {
                    apply_rule_mut(node, rule, change.new_labels);
                }
            }
            if let ExprTree::Node { left, right, .. } = node {
                pending.extend([&mut **left, &mut **right]);
            }
        }
    }
    to_pairs(tree, network.factors.len())
}

fn to_tree(network: &Network, pairs: &[[usize; 2]]) -> ExprTree {
    let mut trees = Vec::<Option<ExprTree>>::new();
    for (factor, labels) in network.contracted(pairs).factors.into_iter().enumerate() {
        let tree = match factor.checked_sub(network.factors.len()) {
            None => ExprTree::leaf(labels.into_vec(), factor),
            Some(pair) => {
                let [a, b] = pairs[pair].map(|part| trees[part].take().expect("each factor is used once"));
                ExprTree::node(a, b, labels.into_vec())
            }
        };
        trees.push(Some(tree));
    }
    trees.pop().flatten().expect("the last product is the root")
}

/// Takes the tree apart without recursion, which a chain of thousands would overflow the stack with.
fn to_pairs(tree: ExprTree, operands: usize) -> Pairs {
    // Products are numbered downwards from the root, so each comes after its parts.
    let (mut pairs, mut next) = (vec![[0; 2]; operands - 1], operands - 2);
    let mut pending = vec![(tree, next)];
    while let Some((ExprTree::Node { left, right, .. }, pair)) = pending.pop() {
        pairs[pair] = [*left, *right].map(|part| {
            part.tensor_id().unwrap_or_else(|| {
                next -= 1;
                pending.push((part, next));
                operands + next
            })
        });
    }
    pairs
}
