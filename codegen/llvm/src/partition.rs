//! Splits a big module into parts that LLVM compiles apart, which keeps its time linear and lets it use every core.
//!
//! The split depends on the module alone. Parts are stretches of a depth-first walk, so a function mostly lies with
//! its callees; a part also gets copies of the small things that it uses from others, to inline and fold.

use bide_lir::{DataId, FuncId, Hint, Linkage, Module, Op, Value};
use rustc_hash::FxHashSet;

/// In instructions. A module of less than twice this stays whole.
const PART_SIZE: usize = 12_000;
const MAX_COPY_SIZE: usize = 60;
/// How many references away from a part's own items a copy may be.
const COPY_DEPTH: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Item {
    Func(FuncId),
    Data(DataId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Defined here, and used by no other part.
    Private,
    /// Defined here, and used by another.
    Shared,
    /// Defined by another part, and here only for the optimiser to read.
    Copied,
    /// Defined by another part, or imported.
    Declared,
}

/// All that a part defines or refers to, in the module's order.
pub(crate) type Part = Vec<(Item, Role)>;

pub(crate) fn whole(lir: &Module) -> Part {
    let role = |item: Item| match item {
        _ if item.linkage(lir).is_defined() => Role::Private,
        _ if item.is_worth_copying(lir) => Role::Copied,
        _ => Role::Declared,
    };
    items(lir).map(|item| (item, role(item))).collect()
}

pub(crate) fn split(lir: &Module) -> Vec<Part> {
    let total: usize = items(lir).filter(|item| item.linkage(lir).is_defined()).map(|item| item.size(lir)).sum();
    if total < 2 * PART_SIZE {
        return vec![whole(lir)];
    }
    let share = total.div_ceil(total / PART_SIZE);
    let mut before = 0;
    let numbered = postorder(lir, |_| true).into_iter().filter(|item| item.linkage(lir).is_defined()).map(|item| {
        let number = before / share;
        before += item.size(lir);
        (number, item)
    });
    let numbered: Vec<_> = numbered.collect();
    let stretches = numbered.chunk_by(|a, b| a.0 == b.0);
    let mut parts: Vec<_> = stretches.map(|own| surround(lir, own.iter().map(|pair| pair.1).collect())).collect();

    let shared: FxHashSet<_> =
        parts.iter().flatten().filter(|pair| pair.1 != Role::Private).map(|pair| pair.0).collect();
    for (item, role) in parts.iter_mut().flatten() {
        if *role == Role::Private && shared.contains(item) {
            *role = Role::Shared;
        }
    }
    parts
}

/// The definitions whose speed may matter: all but those that serve only to report a failure.
pub(crate) fn timed(lir: &Module) -> FxHashSet<Item> {
    let reports =
        |item| matches!(item, Item::Func(id) if matches!(lir.functions[id].hint, Hint::Reports | Hint::Stops));
    postorder(lir, |item| !reports(item)).into_iter().collect()
}

/// The definitions that the exports reach through those that are `wanted`, each after what it refers to.
fn postorder(lir: &Module, wanted: impl Fn(Item) -> bool) -> Vec<Item> {
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let exports = items(lir).filter(|item| item.linkage(lir).is_visible());
    let mut stack: Vec<_> = exports.map(|item| (item, false)).collect();
    // Functions first: a table that names many of them says nothing of which belong together.
    stack.reverse();
    while let Some((item, is_finished)) = stack.pop() {
        if is_finished {
            order.push(item);
        } else if item.linkage(lir) != Linkage::Import && wanted(item) && seen.insert(item) {
            stack.push((item, true));
            stack.extend(item.references(lir).into_iter().rev().map(|next| (next, false)));
        }
    }
    order
}

/// Adds what `own` needs from elsewhere.
fn surround(lir: &Module, own: Vec<Item>) -> Part {
    let mut part: Part = own.iter().map(|&item| (item, Role::Private)).collect();
    let mut seen: FxHashSet<_> = own.iter().copied().collect();
    let mut users = own;
    for depth in 0..=COPY_DEPTH {
        let used = users.iter().flat_map(|user| user.references(lir)).filter(|&item| seen.insert(item));
        let (copied, declared): (Vec<_>, Vec<_>) =
            used.partition(|item| depth < COPY_DEPTH && item.is_worth_copying(lir));
        part.extend(copied.iter().map(|&item| (item, Role::Copied)));
        part.extend(declared.iter().map(|&item| (item, Role::Declared)));
        users = copied;
    }
    part.sort_unstable_by_key(|pair| pair.0);
    part
}

fn items(lir: &Module) -> impl Iterator<Item = Item> {
    lir.functions.keys().map(Item::Func).chain(lir.data.keys().map(Item::Data))
}

impl Item {
    pub fn linkage(self, lir: &Module) -> Linkage {
        match self {
            Item::Func(id) => lir.functions[id].linkage,
            Item::Data(id) => lir.data[id].linkage,
        }
    }

    fn size(self, lir: &Module) -> usize {
        let Item::Func(id) = self else { return 0 };
        lir.functions[id].body.iter().flat_map(|body| body.blocks.values()).map(|block| block.insts.len() + 1).sum()
    }

    fn is_worth_copying(self, lir: &Module) -> bool {
        match (self, self.linkage(lir)) {
            (_, Linkage::Export | Linkage::Import) | (Item::Data(_), Linkage::Elsewhere) => false,
            (Item::Func(id), Linkage::Elsewhere) => lir.functions[id].body.is_some(),
            (Item::Func(id), _) => !lir.functions[id].hint.is_cold() && self.size(lir) <= MAX_COPY_SIZE,
            (Item::Data(id), _) => !lir.data[id].writable && lir.data[id].bytes.len() <= 8 * MAX_COPY_SIZE,
        }
    }

    fn references(self, lir: &Module) -> Vec<Item> {
        let named = |value| match value {
            Value::Func(id) => Some(Item::Func(id)),
            Value::Data(id, _) => Some(Item::Data(id)),
            Value::Var(_) | Value::Const(..) | Value::Slot(..) => None,
        };
        let body = match self {
            Item::Data(id) => return lir.data[id].addresses.iter().filter_map(|address| named(address.1)).collect(),
            Item::Func(id) => &lir.functions[id].body,
        };
        let mut found = Vec::new();
        for block in body.iter().flat_map(|body| body.blocks.values()) {
            for inst in &block.insts {
                if let Op::Call(callee) = inst.op {
                    found.push(Item::Func(callee));
                }
                found.extend(inst.args.iter().copied().filter_map(named));
            }
            found.extend(block.end.operands().filter_map(named));
        }
        found
    }
}
