//! Relates two versions of a file, line by line.

use std::ops::Range;
use std::time::{Duration, Instant};

use bide_syntax::{FileId, Span};
use similar::{Algorithm, DiffTag};

use crate::{Snapshot, file_named};

/// After this long, the lines that are left count as changed.
const DIFF_TIME: Duration = Duration::from_millis(50);

/// The bytes of `old` that differ, each with the bytes of `new` that replace them, in order.
pub fn changed_lines(old: &str, new: &str) -> Vec<(Range<usize>, Range<usize>)> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let [old_starts, new_starts] = [&old, &new].map(|lines| line_starts(lines));
    let bytes = |starts: &[usize], lines: Range<usize>| starts[lines.start]..starts[lines.end];
    let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + DIFF_TIME));
    // Only the lengths of a step are reliable, once `similar` has merged it with its neighbours.
    let (mut from, mut to, mut changes) = (0..0, 0..0, Vec::new());
    for step in steps {
        (from, to) = (from.end..from.end + step.old_range().len(), to.end..to.end + step.new_range().len());
        if step.tag() != DiffTag::Equal {
            changes.push((bytes(&old_starts, from.clone()), bytes(&new_starts, to.clone())));
        }
    }
    changes
}

/// Ends with the length of the text.
fn line_starts(lines: &[&str]) -> Vec<usize> {
    let mut starts = vec![0];
    lines.iter().for_each(|line| starts.push(starts[starts.len() - 1] + line.len()));
    starts
}

/// Carries places in one file from one snapshot to another.
pub(crate) struct Carrier {
    pub to: FileId,
    changes: Vec<(Range<usize>, Range<usize>)>,
}

impl Carrier {
    pub fn new(from: &Snapshot, file: FileId, to: &Snapshot) -> Option<Carrier> {
        let (old, new) = (&from.program().sources, &to.program().sources);
        let to = file_named(to.program(), old.name(file))?;
        Some(Carrier { to, changes: changed_lines(old.text(file), new.text(to)) })
    }

    /// `span` lies within a line. `None` if that line has changed.
    pub fn carry(&self, span: Span) -> Option<Span> {
        let at = span.start as usize;
        let start = match self.changes[..self.changes.partition_point(|(old, _)| old.start <= at)].last() {
            Some((old, new)) => (new.end + at.checked_sub(old.end)?) as u32,
            None => span.start,
        };
        Some(Span { file: self.to, start, end: start + (span.end - span.start) })
    }
}
