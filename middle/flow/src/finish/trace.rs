//! What lets the runtime print a trace: the table of continuations, and a mark on each call of a fragment.
//!
//! The native stack is read through the back end's debugging information. Where that shows the mark, a fragment was
//! running, and its callers are in contexts. runtime-c/trace.c follows those with the table.

use std::sync::LazyLock;

use bide_lir::{Data, FuncId, Linkage, Position, Routine, Trail, Value};
use rustc_hash::FxHashMap;

use crate::ir::Program;
use crate::units::symbol;

/// Added to a root's context where a frame records it, since no continuation lies at its start.
pub(crate) const ROOT_MARK: u32 = 1;
const ROW_BYTES: usize = 24;
const TABLE: &str = "continuations";

static FRAGMENTS: LazyLock<Routine> = LazyLock::new(|| Routine {
    name: "<fragments>".into(),
    file: "<runtime>".into(),
    path: "<runtime>".into(),
    line: 1,
    is_library: false,
});

/// The trail of a native call of a fragment, made at `call`.
pub(crate) fn entering_fragments(call: Option<&'static Trail>) -> Option<&'static Trail> {
    Trail::inlined(Some(Trail::at(Position { routine: &FRAGMENTS, line: 1 })), call)
}

/// Gives the lines of a trail as the runtime prints them, innermost first.
pub(crate) fn trace_lines(trail: &Trail) -> String {
    let line = |at: &Position| format!("  in {} at {}:{}\n", at.routine.name, at.routine.file, at.line);
    trail.positions().iter().rev().filter(|at| !at.routine.is_library).map(line).collect()
}

/// Adds this unit's table of continuations. This comes last, so that the table keeps nothing alive.
///
/// ```text
/// row:  | fragment | offset of its text from the row | distance (32 bits) | link (32 bits) |
/// ```
///
/// A row of zeros follows the last, and then the texts. The unit that starts the program also gets
/// `bide_continuations`, which holds the address of each unit's table and then a zero.
pub(super) fn add_table(program: &mut Program, reached: &[FuncId]) {
    let rows: Vec<_> = reached.iter().filter_map(|&id| Some((id, program.funcs[id].continuation?))).collect();
    let (mut bytes, mut addresses) = (vec![0; (rows.len() + 1) * ROW_BYTES], Vec::new());
    let mut texts = FxHashMap::default();
    for (start, (id, row)) in (0..).step_by(ROW_BYTES).zip(rows) {
        let text = *texts.entry(row.trail.map(trace_lines).unwrap_or_default()).or_insert_with_key(|text| {
            bytes.extend(text.bytes().chain([0]));
            bytes.len() - text.len() - 1
        });
        addresses.push((start as u32, Value::Func(id)));
        bytes[start + 8..][..8].copy_from_slice(&((text - start) as u64).to_le_bytes());
        bytes[start + 16..][..4].copy_from_slice(&row.distance.to_le_bytes());
        bytes[start + 20] = row.link as u8;
    }
    let (name, linkage) = match &program.boundary {
        Some(boundary) => (symbol(TABLE, boundary.name), Linkage::Shared),
        None => (TABLE.into(), Linkage::Local),
    };
    let own = program.data.push(Data { name, linkage, writable: false, bytes, addresses });
    if program.starts() {
        let others = program.boundary.iter().flat_map(|boundary| boundary.others.iter().flatten());
        let others = others.map(|&unit| program.data.push(Data::declaration(symbol(TABLE, unit), Linkage::Elsewhere)));
        let addresses: Vec<_> = (0..).step_by(8).zip(others.chain([own]).map(|it| Value::Data(it, 0))).collect();
        let (name, bytes) = ("bide_continuations".into(), vec![0; 8 * (addresses.len() + 1)]);
        program.data.push(Data { name, linkage: Linkage::Export, writable: false, bytes, addresses });
    }
}
