//! Which elements of an output are checked.

use fastrand::Rng;

use super::case::Layout;

/// An output of at most this many elements is fetched whole.
const SMALL: usize = 4096;
/// A larger one is fetched along straight lines, each of which is one strided view.
const LINES: usize = 32;
const POINTS_A_LINE: usize = 12;

/// Elements of the output that one view holds.
pub struct Part {
    pub layout: Layout,
    /// Their indices in the output, in the view's order.
    pub indices: Vec<Vec<usize>>,
}

/// The parts to fetch. The first begins with the output's first element, and the last ends with its last.
pub fn parts(out: &Layout) -> Vec<Part> {
    if out.count() <= SMALL {
        let indices = (0..out.count()).map(|flat| unravel(flat, &out.shape)).collect();
        return vec![Part { layout: out.clone(), indices }];
    }
    let mut random = Rng::with_seed(out.count() as u64);
    (0..LINES).map(|number| line(out, number, &mut random)).collect()
}

fn line(out: &Layout, number: usize, random: &mut Rng) -> Part {
    let points = out.shape.iter().fold(2, |longest, &extent| extent.max(longest)).min(POINTS_A_LINE);
    let (mut starts, mut steps) = (Vec::new(), Vec::new());
    for &extent in &out.shape {
        let longest_step = (extent - 1) / (points - 1);
        // Faults gather in the last, partial tile of an axis, so one line in four keeps close to its end.
        let at_end = number != 0 && random.usize(..4) == 0;
        let step = random.usize(..=if at_end { longest_step.min(2) } else { longest_step });
        let room = extent - 1 - step * (points - 1);
        steps.push(step);
        starts.push(match number {
            0 => 0,
            _ if at_end || number == LINES - 1 => room,
            _ => random.usize(..=room),
        });
    }
    let points = if steps.iter().all(|&step| step == 0) { 1 } else { points };
    let stride = steps.iter().zip(&out.strides).map(|(&step, stride)| step as isize * stride).sum();
    let layout = Layout { shape: vec![points], strides: vec![stride], offset: out.position(&starts) };
    let index = |at| starts.iter().zip(&steps).map(|(start, step)| start + at * step).collect();
    Part { layout, indices: (0..points).map(index).collect() }
}

fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (at, extent) in index.iter_mut().zip(shape).rev() {
        (*at, flat) = (flat % extent, flat / extent);
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_hold_the_elements_that_they_name_from_the_first_to_the_last() {
        let outputs = [
            Layout { shape: vec![], strides: vec![], offset: 3 },
            Layout { shape: vec![5, 7], strides: vec![1, 5], offset: 0 },
            Layout { shape: vec![100_000], strides: vec![-2], offset: 200_000 },
            Layout { shape: vec![3000, 1, 3], strides: vec![4, 9, 1], offset: 1 },
            Layout { shape: vec![2; 14], strides: (0..14).map(|axis| 1 << axis).collect(), offset: 0 },
        ];
        for out in outputs {
            let parts = parts(&out);
            assert!(parts[0].indices[0].iter().all(|&at| at == 0));
            assert_eq!(parts.last().unwrap().indices.last().unwrap(), &unravel(out.count() - 1, &out.shape));
            for part in parts {
                for (flat, index) in part.indices.iter().enumerate() {
                    assert!(index.iter().zip(&out.shape).all(|(at, extent)| at < extent));
                    assert_eq!(part.layout.position(&unravel(flat, &part.layout.shape)), out.position(index));
                }
            }
        }
    }
}
