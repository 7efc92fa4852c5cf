//! What ties instructions to the source, for traces and debuggers.
//!
//! These records are never freed, so that an instruction holds one plain pointer and any thread can add to them.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

/// What a module for a debugger names as its compiler. On x86-64, gdb believes where the line table says that a prologue
/// ends only if this begins with `clang`.
pub const DEBUG_PRODUCER: &str = "clang compatible bide";
/// The name of the label at each stop. No variable can have it.
pub const STOP_LABEL: &str = "<stop>";

/// A function as its author knows it. Several of a module's may come from one.
#[derive(Debug, PartialEq)]
pub struct Routine {
    pub name: String,
    pub file: String,
    /// Where a debugger finds the file. A relative path starts at the module's `folder`.
    pub path: String,
    pub line: u32,
    /// Traces leave such a routine out, and where it is inlined its code counts as the caller's.
    pub is_library: bool,
}

/// One place in one routine.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub routine: &'static Routine,
    pub line: u32,
}

/// Where an instruction comes from.
#[derive(Debug)]
pub enum Trail {
    At(Position),
    Inlined { inner: &'static Trail, call: &'static Trail },
}

/// What a debugger sees at one point. The arguments of its `Op::Describe` are those of each variable that has a value.
#[derive(Debug, PartialEq, Hash)]
pub struct Scene {
    /// A stop is where a line begins, and is the only place for its breakpoints. Any other scene holds during the calls
    /// that have the same trail.
    pub is_stop: bool,
    /// Each comes with whether it has a value.
    pub variables: Vec<(&'static Variable, bool)>,
}

#[derive(Debug, PartialEq, Hash)]
pub struct Variable {
    pub name: String,
    pub line: u32,
    pub ty: &'static DebugType,
    /// Where in the value each of its arguments lies. `None` if the one argument is its address.
    pub offsets: Option<Vec<u32>>,
}

/// A type may lead back to itself, so it is made before its form, and is equal only to itself.
pub struct DebugType {
    pub name: String,
    pub size: u32,
    pub form: OnceLock<Form>,
}

pub enum Form {
    Signed,
    Unsigned,
    Float,
    Bool,
    Character,
    Pointer(&'static DebugType),
    /// An array of no items. It says how to read memory that may hold something else, and a debugger does not show it.
    Overlay(&'static DebugType),
    Enumeration(Vec<(String, u32)>),
    /// Names, offsets and types. They may overlap.
    Record(Vec<(String, u32, &'static DebugType)>),
}

impl Variable {
    pub fn argument_count(&self) -> usize {
        self.offsets.as_ref().map_or(1, Vec::len)
    }
}

impl std::fmt::Debug for DebugType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for DebugType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Hash for DebugType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl Trail {
    pub fn at(position: Position) -> &'static Trail {
        Box::leak(Box::new(Trail::At(position)))
    }

    /// Of an instruction of a callee, once that has replaced the call.
    pub fn inlined(inner: Option<&'static Trail>, call: Option<&'static Trail>) -> Option<&'static Trail> {
        match (inner, call) {
            (Some(inner), Some(call)) => Some(Box::leak(Box::new(Trail::Inlined { inner, call }))),
            _ => inner.or(call),
        }
    }

    /// The outermost call first.
    pub fn positions(&self) -> Vec<Position> {
        let (mut positions, mut work) = (Vec::new(), vec![self]);
        while let Some(trail) = work.pop() {
            match trail {
                Trail::At(position) => positions.push(*position),
                Trail::Inlined { inner, call } => work.extend([*inner, *call]),
            }
        }
        positions
    }

    pub fn outermost(&self) -> &'static Routine {
        match self {
            Trail::At(position) => position.routine,
            Trail::Inlined { call, .. } => call.outermost(),
        }
    }
}

impl crate::Body {
    /// The routine that the whole of it is part of, if there is just one.
    pub fn routine(&self) -> Option<&'static Routine> {
        let insts = self.blocks.values().flat_map(|block| &block.insts);
        let mut routines = insts.filter_map(|inst| Some(inst.trail?.outermost()));
        routines.next().filter(|&first| routines.all(|other| std::ptr::eq(first, other)))
    }
}
