//! Compiles the units of a program on all threads, and takes from the cache each one that has not changed.
//!
//! A unit's key depends on the summaries of the units that it names, so it starts when those have theirs. It does not
//! wait for their machine code.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use bide_flow::units::{Job, Plan, Summary};
use bide_support::{Digest, digest};
use rayon::Scope;

use crate::Timings;
use crate::compilation::Prepared;

/// An object file.
pub type Object = Vec<u8>;

/// Makes machine code, and keeps it between builds.
pub trait BackEnd: Sync {
    /// The name of its pass.
    fn name(&self) -> &'static str;
    fn generate(&self, module: &bide_lir::Module) -> Vec<Object>;
    /// A key covers the program and the `Options`. The rest, such as the compiler and the target, is for this to add.
    fn find(&self, key: Digest) -> Option<Vec<u8>>;
    fn keep(&self, key: Digest, bytes: &[u8]);
}

/// Returns the objects of all the units, in their order.
pub(crate) fn build(prepared: &Prepared, plan: &Plan, back_end: &dyn BackEnd, timings: &mut Timings) -> Vec<Object> {
    let mut units: Vec<Progress> = plan.units.iter().map(|_| Progress::default()).collect();
    for (index, unit) in plan.units.iter().enumerate() {
        *units[index].waiting_for.get_mut() = unit.dependencies.len();
        unit.dependencies.iter().for_each(|&dependency| units[dependency].dependents.push(index));
    }
    let build = Build { prepared, plan, back_end, units, timings: Mutex::new(timings) };
    rayon::scope(|scope| {
        let ready = (0..plan.units.len()).filter(|&index| plan.units[index].dependencies.is_empty());
        ready.for_each(|index| build.start(scope, index));
    });
    build.units.into_iter().flat_map(|unit| unit.objects.into_inner().expect("every unit has been built")).collect()
}

struct Build<'a> {
    prepared: &'a Prepared<'a>,
    plan: &'a Plan,
    back_end: &'a dyn BackEnd,
    units: Vec<Progress>,
    timings: Mutex<&'a mut Timings>,
}

#[derive(Default)]
struct Progress {
    dependents: Vec<usize>,
    /// How many of its dependencies have no summary yet.
    waiting_for: AtomicUsize,
    summary: OnceLock<Summary>,
    objects: OnceLock<Vec<Object>>,
}

impl Build<'_> {
    fn start<'s>(&'s self, scope: &Scope<'s>, index: usize) {
        scope.spawn(move |scope| {
            let mut timings = Timings::default();
            _ = self.units[index].objects.set(self.objects(scope, index, &mut timings));
            self.timings.lock().expect("no holder of the lock panics").include(timings);
        });
    }

    fn objects<'s>(&'s self, scope: &Scope<'s>, index: usize, timings: &mut Timings) -> Vec<Object> {
        let job = self.plan.job(index, |other| self.units[other].summary.get().expect("it has been waited for"));
        let key = digest((job.key, &self.prepared.options));
        if let Some((summary, objects)) = timings.time("cache", || self.find(&job, key)) {
            self.publish(scope, index, summary);
            return objects;
        }
        let (module, summary) = self.prepared.lower_unit(&job, timings);
        let summary = self.publish(scope, index, summary);
        let objects = timings.time(self.back_end.name(), || self.back_end.generate(&module));
        if !job.is_last() {
            let bytes = borsh::to_vec(&(summary, &objects)).expect("a vector takes any bytes");
            timings.time("keep", || self.back_end.keep(key, &bytes));
        }
        objects
    }

    fn find(&self, job: &Job, key: Digest) -> Option<(Summary, Vec<Object>)> {
        let bytes = (!job.is_last()).then(|| self.back_end.find(key))??;
        borsh::from_slice(&bytes).ok().filter(|(summary, _)| self.plan.accepts(summary))
    }

    /// Records a unit's summary, and starts the units that were waiting only for that.
    fn publish<'s>(&'s self, scope: &Scope<'s>, index: usize, summary: Summary) -> &'s Summary {
        let summary = self.units[index].summary.get_or_init(|| summary);
        for &dependent in &self.units[index].dependents {
            if self.units[dependent].waiting_for.fetch_sub(1, Ordering::AcqRel) == 1 {
                self.start(scope, dependent);
            }
        }
        summary
    }
}
