//! Names the descriptors of a library.

use std::ffi::{CStr, CString};

use bide_passes::Interface;

use super::scope::Scope;

/// A descriptor with the name of one of their symbols would replace that, for the runtime and for the host.
const C_LIBRARIES: [&CStr; 2] = [c"libc.so.6", c"libm.so.6"];

/// A symbol joins the names of the library, the object and the function with `_`. One that is taken gains another.
pub fn assign_symbols(library: &str, interface: &mut Interface) {
    let Interface { exports, objects, .. } = interface;
    let of_exports = exports.iter().map(|export| match export.object {
        Some(object) => format!("{library}_{}_{}", objects[object].name, export.name),
        None => format!("{library}_{}", export.name),
    });
    let wanted: Vec<_> = of_exports.chain(objects.iter().map(|object| format!("{library}_{}", object.name))).collect();
    let mut scope = Scope::without(wanted.iter().map(String::as_str).filter(|name| is_in_c_library(name)));
    let slots = exports.iter_mut().map(|it| &mut it.symbol).chain(objects.iter_mut().map(|it| &mut it.symbol));
    slots.zip(scope.claim(wanted)).for_each(|(slot, symbol)| *slot = symbol);
}

/// The symbols in the order that lowering wants them.
pub fn symbols(interface: &Interface) -> Vec<String> {
    let of_exports = interface.exports.iter().map(|export| &export.symbol);
    of_exports.chain(interface.objects.iter().map(|object| &object.symbol)).cloned().collect()
}

/// This machine's C library stands in for the target's.
fn is_in_c_library(name: &str) -> bool {
    let name = CString::new(name).expect("an identifier holds no NUL");
    C_LIBRARIES.iter().any(|file| {
        // SAFETY: both strings end in NUL, the compiler has these libraries loaded already, and nothing is called.
        unsafe {
            let library = libc::dlopen(file.as_ptr(), libc::RTLD_LAZY);
            !library.is_null() && !libc::dlsym(library, name.as_ptr()).is_null()
        }
    })
}
