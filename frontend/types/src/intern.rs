//! The one table of types, which all the programs in a process share.

use std::sync::{Arc, LazyLock};

use dashmap::DashSet;
use rustc_hash::FxBuildHasher;

use crate::ty::TyData;

/// An `Arc`, unlike a `Box`, may move while its contents are borrowed.
static TABLE: LazyLock<DashSet<Arc<TyData>, FxBuildHasher>> = LazyLock::new(DashSet::default);

pub(crate) fn intern(data: TyData) -> &'static TyData {
    let find = |data: &TyData| TABLE.get(data).map(|entry| Arc::as_ptr(&entry));
    let address = find(&data).unwrap_or_else(|| {
        // Another thread may add the same type first, and then its entry is the one to use.
        let entry = Arc::new(data);
        TABLE.insert(entry.clone());
        find(&entry).expect("the type has been added")
    });
    // SAFETY: the table keeps an entry until `free_types`, whose caller promises not to use it afterwards.
    unsafe { &*address }
}

pub fn type_count() -> usize {
    TABLE.len()
}

/// Frees every type that has parts, so that a process can go on loading programs. The others include the constants
/// such as `Ty::int`, and are no more than one program can have.
///
/// # Safety
///
/// No thread may use a `Ty` that was made before this call, or anything that holds one, such as a `Program`.
pub unsafe fn free_types() {
    TABLE.retain(|data| data.nodes == 1);
}
