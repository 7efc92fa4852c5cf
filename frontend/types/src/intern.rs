//! The one table of types, which all the programs in a process share.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use crate::ty::TyData;

/// An `Arc`, unlike a `Box`, may move while its contents are borrowed.
type Table = FxHashSet<Arc<TyData>>;

fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn intern(data: TyData) -> &'static TyData {
    let mut table = table();
    let address = table.get(&data).map(Arc::as_ptr).unwrap_or_else(|| {
        let entry = Arc::new(data);
        let address = Arc::as_ptr(&entry);
        table.insert(entry);
        address
    });
    // SAFETY: the table keeps an entry until `free_types`, whose caller promises not to use it afterwards.
    unsafe { &*address }
}

pub fn type_count() -> usize {
    table().len()
}

/// Frees every type that has parts, so that a process can go on loading programs. The others include the constants
/// such as `Ty::int`, and are no more than one program can have.
///
/// # Safety
///
/// No thread may use a `Ty` that was made before this call, or anything that holds one, such as a `Program`.
pub unsafe fn free_types() {
    table().retain(|data| data.nodes == 1);
}
