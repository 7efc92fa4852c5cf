//! What ties instructions to the source, for traces and debuggers.
//!
//! These records are never freed, so that an instruction holds one plain pointer and any thread can add to them.

/// A function as its author knows it. Several of a module's may come from one.
#[derive(Debug, PartialEq)]
pub struct Routine {
    pub name: String,
    pub file: String,
    pub line: u32,
}

/// One place in one routine.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub routine: &'static Routine,
    pub line: u32,
    pub column: u32,
}

/// Where an instruction comes from.
#[derive(Debug)]
pub enum Trail {
    At(Position),
    Inlined { inner: &'static Trail, call: &'static Trail },
}

#[derive(Debug, PartialEq, Hash)]
pub struct Variable {
    pub name: String,
    pub line: u32,
    pub ty: &'static DebugType,
    /// Where in the value each argument of its `Op::Describe` lies. `None` if the one argument is its address.
    pub offsets: Option<Vec<u32>>,
}

#[derive(Debug, PartialEq, Hash)]
pub struct DebugType {
    pub name: String,
    pub size: u32,
    pub form: Form,
}

#[derive(Debug, PartialEq, Hash)]
pub enum Form {
    Signed,
    Unsigned,
    Float,
    Bool,
    /// A code unit of its size.
    Character,
    Pointer(Option<&'static DebugType>),
    Array(&'static DebugType),
    /// The names of the values from zero up.
    Enumeration(Vec<String>),
    /// Names, offsets and types. They may overlap.
    Record(Vec<(String, u32, &'static DebugType)>),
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
