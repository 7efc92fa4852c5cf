//! Splits a big module into parts that LLVM compiles apart, which keeps its time linear and lets it use every core.
//!
//! The split depends on the module alone. Parts are stretches of a depth-first walk, so a function mostly lies with
//! its callees; a part also gets copies of the small things that it uses from others, to inline and fold. The
//! functions that are not worth optimising have parts of their own, for which LLVM runs hardly any passes.

use bide_lir::{Convention, DataId, FuncId, Function, Hint, Linkage, Module, Op, Value};
use rustc_hash::FxHashSet;

/// In instructions. Less than twice this is not divided.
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

pub(crate) struct Part {
    /// All that it defines or refers to, in the module's order.
    pub items: Vec<(Item, Role)>,
    /// Whether any of its functions is worth optimising.
    pub is_optimised: bool,
}

pub(crate) fn whole(lir: &Module) -> Part {
    let role = |item: Item| match item {
        _ if item.linkage(lir).is_defined() => Role::Private,
        _ if item.is_worth_copying(lir) => Role::Copied,
        _ => Role::Declared,
    };
    Part { items: items(lir).map(|item| (item, role(item))).collect(), is_optimised: true }
}

pub(crate) fn split(lir: &Module, unoptimised: &FxHashSet<Item>) -> Vec<Part> {
    let defined = postorder(lir, |_| true).into_iter().filter(|item| item.linkage(lir).is_defined());
    let (plain, optimised): (Vec<Item>, Vec<Item>) = defined.partition(|item| unoptimised.contains(item));
    let mut parts = Vec::new();
    for (own, is_optimised) in [(optimised, true), (plain, false)] {
        let depth = if is_optimised { COPY_DEPTH } else { 0 };
        let part = |own| Part { items: surround(lir, own, depth, unoptimised), is_optimised };
        parts.extend(stretches(lir, own).into_iter().map(part));
    }

    let used = parts.iter().flat_map(|part| &part.items).filter(|pair| pair.1 != Role::Private);
    let shared: FxHashSet<Item> = used.map(|pair| pair.0).collect();
    for (item, role) in parts.iter_mut().flat_map(|part| &mut part.items) {
        if *role == Role::Private && shared.contains(item) {
            *role = Role::Shared;
        }
    }
    parts
}

/// Cuts a list into stretches of about equal size, each of at least `PART_SIZE` if there are several.
fn stretches(lir: &Module, items: Vec<Item>) -> Vec<Vec<Item>> {
    let total: usize = items.iter().map(|item| item.size(lir)).sum();
    let share = total / (total / PART_SIZE).max(1) + 1;
    let (mut stretches, mut before) = (Vec::<Vec<Item>>::new(), 0);
    for item in items {
        stretches.resize_with(before / share + 1, Vec::new);
        stretches[before / share].push(item);
        before += item.size(lir);
    }
    stretches.retain(|stretch| !stretch.is_empty());
    stretches
}

/// The functions whose speed cannot matter: those that run once, and those that serve only to report a failure. Nor
/// is one optimised that a debugger can stop in, so that nothing moves past a stop and no stop is copied.
pub(crate) fn unoptimised(lir: &Module) -> FxHashSet<Item> {
    let reports =
        |item| matches!(item, Item::Func(id) if matches!(lir.functions[id].hint, Hint::Reports | Hint::Stops));
    let timed: FxHashSet<Item> = postorder(lir, |item| !reports(item)).into_iter().collect();
    let is_idle = |id, function: &Function| {
        let only_reports = !timed.contains(&Item::Func(id)) && function.signature.convention != Convention::Fragment;
        let mut insts = function.body.iter().flat_map(|body| body.blocks.values()).flat_map(|block| &block.insts);
        let is_debugged = lir.folder.is_some() && insts.any(|inst| matches!(inst.op, Op::Describe(_)));
        only_reports || function.hint == Hint::Once || is_debugged
    };
    lir.functions.iter().filter(|&(id, function)| is_idle(id, function)).map(|(id, _)| Item::Func(id)).collect()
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

/// Adds what `own` needs from elsewhere, with copies of what lies within `copy_depth` references of it.
fn surround(lir: &Module, own: Vec<Item>, copy_depth: usize, unoptimised: &FxHashSet<Item>) -> Vec<(Item, Role)> {
    let mut part: Vec<_> = own.iter().map(|&item| (item, Role::Private)).collect();
    let mut seen: FxHashSet<_> = own.iter().copied().collect();
    let mut users = own;
    for depth in 0..=copy_depth {
        let used = users.iter().flat_map(|user| user.references(lir)).filter(|&item| seen.insert(item));
        let (copied, declared): (Vec<_>, Vec<_>) =
            used.partition(|item| depth < copy_depth && !unoptimised.contains(item) && item.is_worth_copying(lir));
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
