//! The compiler's allocator, and what happens when it runs out.
//!
//! mimalloc also takes the place of `malloc`, so one handler sees the failures of Rust, of LLVM and of the C library.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MESSAGE: &str = "error: the compiler ran out of memory
  help: raise its limit (see `ulimit -v`), free some memory, or use fewer threads with RAYON_NUM_THREADS=1
";
const STANDARD_ERROR: c_int = 2;

unsafe extern "C" {
    fn mi_register_error(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void);
    fn write(descriptor: c_int, bytes: *const c_void, count: usize) -> isize;
    safe fn pause() -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// From now on, an allocation that fails ends the process with a message and status 1.
pub fn exit_when_exhausted() {
    // SAFETY: the handler may run on any thread, and does not use its argument.
    unsafe { mi_register_error(on_allocator_error, std::ptr::null_mut()) }
}

/// This runs inside the allocator, so it may not allocate, take a lock or run exit handlers. An output appears only
/// by renaming, so ending here never leaves half of one.
extern "C" fn on_allocator_error(code: c_int, _: *mut c_void) {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if code != Errno::NOMEM.raw_os_error() {
        return;
    }
    // Several threads may run out together. The first gives the message, and the others wait for the end.
    while IS_ENDING.swap(true, Ordering::Relaxed) {
        pause();
    }
    // SAFETY: the pointer and the count describe a static string.
    unsafe { write(STANDARD_ERROR, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
    _exit(1)
}
