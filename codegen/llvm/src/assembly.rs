//! Writes a module out. For a debugger that goes by way of assembly text.
//!
//! gdb puts a breakpoint on each row of the line table that is flagged as a statement. LLVM flags every change of line,
//! so a line that waits or that drops a value would stop several times. Its interface gives no control of the flag, but
//! the `.loc` directives of its assembly do.

use std::fmt::Write;

use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::{FileType, TargetMachine};

/// Says that an entry of `.debug_gdb_scripts` holds a name, a newline and then Python.
const INLINE_PYTHON: u8 = 4;

pub(crate) fn emit(machine: &TargetMachine, module: &Module, kind: FileType) -> Result<Vec<u8>, String> {
    Ok(machine.write_to_memory_buffer(module, kind).map_err(|fault| fault.to_string())?.as_slice().to_vec())
}

/// Gives an object in which only the stops are statements, and a function's prologue ends at its first stop.
pub(crate) fn emit_with_stops(machine: &TargetMachine, module: &Module) -> Result<Vec<u8>, String> {
    let (text, mut edited, mut has_stopped) = (emit(machine, module, FileType::Assembly)?, String::new(), false);
    for line in String::from_utf8_lossy(&text).trim_end_matches('\0').lines() {
        let mut words = line.split_whitespace();
        match (words.next(), words.next(), words.next(), words.next()) {
            (Some(".loc"), Some(file), Some(number), Some(column)) => {
                // Only a stop has a column.
                let flags = match column {
                    "0" => "is_stmt 0",
                    _ if std::mem::replace(&mut has_stopped, true) => "is_stmt 1",
                    _ => "prologue_end is_stmt 1",
                };
                writeln!(edited, ".loc {file} {number} 0 {flags}")
            }
            (first, ..) => {
                has_stopped &= first != Some(".cfi_endproc");
                writeln!(edited, "{line}")
            }
        }
        .expect("a string takes any text");
    }
    assemble(machine, &edited)
}

pub(crate) fn gdb_script(machine: &TargetMachine, name: &str, script: &str) -> Result<Vec<u8>, String> {
    let bytes: String = format!("{name}\n{script}\0").bytes().map(|byte| format!(",{byte}")).collect();
    assemble(machine, &format!(".pushsection .debug_gdb_scripts\n.byte {INLINE_PYTHON}{bytes}\n.popsection\n"))
}

fn assemble(machine: &TargetMachine, text: &str) -> Result<Vec<u8>, String> {
    let context = Context::create();
    let module = context.create_module("program");
    module.set_triple(&machine.get_triple());
    module.set_inline_assembly(text);
    emit(machine, &module, FileType::Object)
}
