//! What the compiler is working on, so that an internal error can name the pass and the function.
//!
//! A panic hook runs on the thread that panicked, before anything unwinds, and asks `describe`. One pass runs at a
//! time, so the process has one record of it, which the threads that share its work all see. Each of those threads
//! has its own record of the function.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

static PASS: Mutex<Option<&'static str>> = Mutex::new(None);

thread_local! {
    /// Innermost last, since work on one function may need another.
    static FUNCTIONS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Runs `work` as the pass `name`.
pub fn in_pass<R>(name: &'static str, work: impl FnOnce() -> R) -> R {
    let set = |pass| std::mem::replace(&mut *PASS.lock().unwrap_or_else(PoisonError::into_inner), pass);
    let outer = set(Some(name));
    let _restore = OnDrop(|| _ = set(outer));
    work()
}

/// Runs `work` on the function `name`.
pub fn in_function<R>(name: impl Into<String>, work: impl FnOnce() -> R) -> R {
    let name = name.into();
    FUNCTIONS.with_borrow_mut(|functions| functions.push(name));
    let _restore = OnDrop(|| _ = FUNCTIONS.with_borrow_mut(Vec::pop));
    work()
}

/// Says what this thread is doing, if it is in a pass.
pub fn describe() -> Option<String> {
    let pass = (*PASS.lock().unwrap_or_else(PoisonError::into_inner))?;
    Some(FUNCTIONS.with_borrow(|functions| match functions.last() {
        Some(function) => format!("in the pass `{pass}`, on the function `{function}`"),
        None => format!("in the pass `{pass}`"),
    }))
}

/// Restores a record even after a panic, which the language server survives.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
