//! Asks whether an instance can reach one of a certain kind through its calls and drops, and remembers the answers.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::{Analysis, Instance, InstanceId, Origin, Site};

/// What a search makes of one instance.
pub(super) enum Visit {
    Found,
    /// Neither it nor anything that it runs counts.
    Skip,
    Descend,
}

/// The answers to one question. A value whose origin is unknown could run anything, and so always counts as found.
#[derive(Default)]
pub(super) struct Search(Mutex<FxHashMap<InstanceId, bool>>);

impl Search {
    pub fn finds(&self, analysis: &Analysis, site: Site, visit: impl Fn(&Instance) -> Visit) -> bool {
        if is_unknown(site) {
            return true;
        }
        let mut answers = self.0.lock().expect("no holder of the lock panics");
        let mut work = analysis.targets(site);
        // Each instance that has been met, with the one that led to it.
        let mut callers: FxHashMap<InstanceId, Option<InstanceId>> = work.iter().map(|&id| (id, None)).collect();
        while let Some(id) = work.pop() {
            let instance = &analysis.instances[id];
            let sites = || instance.sites.values().flatten().copied();
            let step =
                answers.get(&id).map_or_else(|| visit(instance), |&it| if it { Visit::Found } else { Visit::Skip });
            match step {
                Visit::Skip => {}
                Visit::Descend if !sites().any(is_unknown) => {
                    for callee in sites().flat_map(|site| analysis.targets(site)) {
                        if let Entry::Vacant(entry) = callers.entry(callee) {
                            entry.insert(Some(id));
                            work.push(callee);
                        }
                    }
                }
                Visit::Found | Visit::Descend => {
                    answers.extend(std::iter::successors(Some(id), |id| callers[id]).map(|id| (id, true)));
                    return true;
                }
            }
        }
        answers.extend(callers.into_keys().map(|id| (id, false)));
        false
    }
}

fn is_unknown(site: Site) -> bool {
    matches!(site, Site::Value(Origin::Among(_), _))
}
