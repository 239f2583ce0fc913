//! Property tests: seeded cases of one family and dtype, through one plan.

use anystride::internal;
use testkit::{Case, Data, Family, Rng, Spacing, Type};

use super::{Place, Report, setting};

/// The seed of the cases of a family and a dtype.
pub fn seed_of(family: Family, dtype: Type) -> u64 {
    setting("ANYSTRIDE_TEST_SEED", 0u64).wrapping_mul(1 << 16) + family as u64 * 16 + dtype as u64
}

/// One property test.
pub struct Sweep {
    /// `None` leaves the choice to the planner.
    pub plan: Option<&'static str>,
    pub family: Family,
    /// See [`Case::draw_mixed`].
    pub dtypes: &'static [Type],
    /// The number of cases before scaling. They take each spacing in turn, and a shorter sweep begins as a longer does.
    pub cases: usize,
}

impl Sweep {
    /// Fails if any case is wrong, or if the plan takes none.
    pub fn run(&self, place: &Place) {
        let Self { plan, family, dtypes, .. } = *self;
        let plans = internal::plans(place.first());
        assert!(plan.is_none_or(|plan| plans.contains(&plan)), "{plan:?} is not among {plans:?}");

        let cases = (self.cases as f64 * setting("ANYSTRIDE_TEST_SCALE", 1.0)).ceil().max(2.0) as usize;
        let mut seeds = Rng::with_seed(seed_of(family, dtypes.first().copied().unwrap_or(Type::Bool)));
        let mut report = Report::new(place);
        for (slot, spacing) in Spacing::ALL.into_iter().cycle().enumerate().take(cases.max(16)) {
            if slot >= cases && report.checked() > 0 {
                break;
            }
            // A plan that refuses this spacing gets a case that it is likelier to take.
            let attempts = [spacing, spacing, Spacing::Aligned, Spacing::Aligned, Spacing::Dense];
            for (spacing, seed) in attempts.map(|spacing| (spacing, seeds.u32(..))) {
                let draws =
                    (0..setting("ANYSTRIDE_TEST_SMALLEST_OF", 1).max(1)).map(|draw: u64| draw << 32 | u64::from(seed));
                let cases = draws.map(|seed| Case::draw_mixed(family, dtypes, spacing, seed));
                let case = cases.min_by_key(|case| case.extents.iter().product::<usize>()).unwrap();
                if report.check(&case, &Data::draw(&case), plan) {
                    break;
                }
            }
        }
        assert!(report.checked() > 0, "{plan:?} took no {dtypes:?} case of {family:?}");
        report.finish();
    }
}
