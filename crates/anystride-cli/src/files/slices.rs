//! NumPy's basic indexing: `[2:8, ::-1]`, `[-1]`, `[..., 0]`.

use anyhow::{Context, Result, bail, ensure};
use anystride::View;

/// The indices that are taken along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    /// The least of them.
    pub least: usize,
    count: usize,
    step: isize,
    /// Whether it was written as one index, so that the axis goes.
    is_index: bool,
}

impl Slice {
    fn whole(extent: usize) -> Self {
        Self { least: 0, count: extent, step: 1, is_index: false }
    }

    fn parse(text: &str, extent: usize) -> Result<Self> {
        let number = |part: &str| match part.trim() {
            "" => Ok(None),
            part => part.parse::<isize>().map(|number| Some(number as i128)),
        };
        let parts = text.split(':').map(number).collect::<Result<Vec<_>, _>>().unwrap_or_default();
        let from_end = |index: i128| if index < 0 { index + extent as i128 } else { index };
        let (start, stop, step) = match parts[..] {
            [Some(index)] => {
                let least = usize::try_from(from_end(index)).ok().filter(|&least| least < extent);
                let least = least.with_context(|| format!("index {index} is beyond an extent of {extent}"))?;
                return Ok(Self { least, count: 1, step: 1, is_index: true });
            }
            [start, stop] => (start, stop, 1),
            [start, stop, step] => (start, stop, step.unwrap_or(1)),
            _ => bail!("`{text}` is not an index or a slice, such as 3, 2:8 or ::-1"),
        };
        ensure!(step != 0, "the step of `{text}` is zero");

        // Bounds beyond either end are moved to it. Backwards, the end lies before index 0.
        let (first, end) = if step > 0 { (0, extent as i128) } else { (extent as i128 - 1, -1) };
        let within = |bound: i128| from_end(bound).clamp(first.min(end), first.max(end));
        let (start, stop) = (start.map_or(first, within), stop.map_or(end, within));
        Ok(match (stop - start + step - step.signum()) / step {
            ..=0 => Self::whole(0),
            1 => Self { least: start as usize, ..Self::whole(1) },
            count => {
                let least = start.min(start + (count - 1) * step) as usize;
                Self { least, count: count as usize, step: step as isize, is_index: false }
            }
        })
    }

    /// The number of indices from the least to the greatest.
    pub fn span(&self) -> usize {
        self.count.checked_sub(1).map_or(0, |steps| steps * self.step.unsigned_abs() + 1)
    }
}

/// Reads what stands between the brackets, as one slice for each axis of `shape`. Without brackets all is taken.
pub fn parse(text: Option<&str>, shape: &[usize]) -> Result<Vec<Slice>> {
    let text = text.unwrap_or("...").trim_end();
    let mut items: Vec<_> = text.strip_suffix(',').unwrap_or(text).split(',').map(str::trim).collect();
    let ellipsis = items.iter().position(|&item| item == "...").inspect(|&at| _ = items.remove(at));
    let (at, given) = (ellipsis.unwrap_or(items.len()), items.len());
    ensure!(given <= shape.len(), "{given} axes are indexed, but the shape is {shape:?}");
    items.splice(at..at, vec![":"; shape.len() - given]);
    items.into_iter().zip(shape).map(|(item, &extent)| Slice::parse(item, extent)).collect()
}

/// The part of a view that has these indices.
pub fn apply<'a>(slices: &[Slice], view: View<'a>) -> anystride::Result<View<'a>> {
    slices.iter().enumerate().try_rfold(view, |view, (axis, slice)| {
        if slice.is_index {
            return view.select(axis, slice.least);
        }
        let view = view.narrow(axis, slice.least, slice.span())?.step(axis, slice.step.unsigned_abs())?;
        if slice.step < 0 { view.flip(axis) } else { Ok(view) }
    })
}
