//! Lets an internal error name the pass and the function that the compiler was working on.
//!
//! Work is marked by a guard, which reports itself if a panic unwinds through it, so a name costs nothing until it
//! is needed. Rayon hands a worker's panic on to the thread that shared the work out, where the guard of the pass is.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static REPORTER: OnceLock<fn(&str)> = OnceLock::new();

static FAULTY_PASS: OnceLock<String> = OnceLock::new();
static IS_IN_FAULTY_PASS: AtomicBool = AtomicBool::new(false);

/// Sets the function that is told, innermost first, of each activity that a panic ends.
pub fn report_to(reporter: fn(&str)) {
    _ = REPORTER.set(reporter);
}

/// Makes the pass of this name panic in the first function that it works on, which tests the reports.
pub fn plant_fault(pass: String) {
    _ = FAULTY_PASS.set(pass);
}

/// Marks this thread as running a pass, until the guard is dropped.
#[must_use]
pub fn pass(name: &'static str) -> impl Sized {
    IS_IN_FAULTY_PASS.store(FAULTY_PASS.get().is_some_and(|faulty| faulty == name), Ordering::Relaxed);
    Guard(move || format!("in the pass `{name}`"))
}

/// Marks this thread as working on a function, until the guard is dropped.
#[must_use]
pub fn function(name: impl Fn() -> String) -> impl Sized {
    let guard = Guard(move || format!("in the function `{}`", name()));
    assert!(!IS_IN_FAULTY_PASS.load(Ordering::Relaxed), "a fault was planted here");
    guard
}

struct Guard<F: Fn() -> String>(F);

impl<F: Fn() -> String> Drop for Guard<F> {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Some(report) = REPORTER.get()
        {
            report(&(self.0)());
        }
    }
}
