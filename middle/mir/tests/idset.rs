//! Holds `IdSet` to the standard library's set, through random operations on sets that are copies of one another.

use std::collections::BTreeSet;

use bide_mir::idset::IdSet;
use bide_mir::ir::Local;

#[test]
fn agrees_with_an_ordinary_set() {
    let mut chance = fastrand::Rng::with_seed(0);
    // The wider ranges make trees, of several heights.
    for range in [100, 3_000, 20_000, 1_000_000, u32::MAX] {
        let mut sets: [(IdSet<Local>, BTreeSet<u32>); 4] = Default::default();
        for _ in 0..3_000 {
            let (other, other_model) = sets[chance.usize(..sets.len())].clone();
            let (set, model) = &mut sets[chance.usize(..sets.len())];
            let (before, limit) = (model.len(), range.min(1 << chance.u32(6..32)));
            match chance.u32(..12) {
                0 => (*set, *model) = (other.clone(), other_model.clone()),
                1 => (*set, *model) = (set.intersection(&other), &*model & &other_model),
                2 | 3 => {
                    model.extend(&other_model);
                    assert_eq!(set.union(&other), model.len() > before);
                }
                4 | 5 => {
                    let share = chance.f32() * 1.2;
                    model.extract_if(.., |_| chance.f32() < share).for_each(|id| set.remove(Local::from_u32(id)));
                    set.remove(Local::from_u32(range - 1));
                    model.remove(&(range - 1));
                }
                _ => {
                    for id in (0..40).map(|_| chance.u32(..limit)) {
                        assert_eq!(set.contains(Local::from_u32(id)), model.contains(&id));
                        assert_eq!(set.insert(Local::from_u32(id)), model.insert(id));
                    }
                }
            }
            assert!(set.iter().map(Local::as_u32).eq(model.iter().copied()));
            assert_eq!((set.len(), set.is_empty()), (model.len(), model.is_empty()));
            assert_eq!(*set == other, *model == other_model);
        }
    }
}
