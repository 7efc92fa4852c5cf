//! The ways in which copy elision changes how a function is called.
//!
//! A convention never changes when an argument is evaluated. It only moves a copy from one side of the call to the other.

use rustc_hash::FxHashMap;

use super::Def;

#[derive(Clone, Default)]
pub struct Convention {
    /// The positions of the read-only parameters that the function owns instead. Each caller gives it a copy.
    pub taken: Vec<usize>,
    /// The positions of the parameters that may be lent a slice in place, because the function never copies them.
    pub accepts_slices: Vec<usize>,
    pub result: Returned,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Returned {
    #[default]
    Owned,
    /// The result is borrowed from the arguments. A caller that needs to keep it makes the copy.
    Borrowed,
    /// The result is borrowed, and points into the middle of a list's buffer. There is no count in front of it, so it
    /// cannot be copied as other values are: its items must be copied, by `copy_slice`.
    Slice,
}

/// A function that is not listed is called as it is declared.
pub type Conventions = FxHashMap<Def, Convention>;
