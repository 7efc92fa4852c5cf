//! Follows an effect back through the calls and drops that cause it.

use std::collections::VecDeque;

use bide_types::lang::LangType;
use bide_types::ty::TyKind;

use crate::effects::ErrorType;
use crate::*;
use bide_mir::ir::*;

/// How many calls an explanation shows at most.
const LONGEST_CHAIN: usize = 12;

/// The keywords of forms that compile to calls of the library and end in a block. A cause points at just the keyword.
const BRACED: [&str; 4] = ["for", "select", "blocking", "suspend"];
/// The keywords of the other forms that compile to calls of the library.
const PREFIXES: [&str; 6] = ["await", "async", "spawn", "resume", "yield", "@frame"];

/// One call or drop in the user's source.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Cause {
    pub span: Span,
    pub text: String,
}

/// The calls and drops that lead to an effect.
pub(crate) struct Chain {
    pub steps: Vec<Cause>,
    /// The first function on the way that is blamed only because it has the type of a value which is called.
    pub far_function: Option<Span>,
}

/// An effect to explain.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EffectKind {
    Waits,
    Suspends,
    /// An error of this type, or of any.
    Throws(Option<ErrorType>),
    Starts,
}

impl EffectKind {
    pub fn holds(self, effects: &Effects) -> bool {
        match self {
            EffectKind::Waits => effects.waits,
            EffectKind::Suspends => effects.waits || effects.uses_frame,
            EffectKind::Throws(None) => !effects.exits.errors.is_empty(),
            EffectKind::Throws(Some(error)) => effects.exits.errors.contains(error),
            EffectKind::Starts => effects.starts,
        }
    }

    fn verb(self) -> &'static str {
        match self {
            EffectKind::Waits | EffectKind::Suspends => "suspends",
            EffectKind::Throws(_) => "throws",
            EffectKind::Starts => "starts a frame or task",
        }
    }
}

impl Analysis<'_> {
    /// Returns the live blocks through which an instance has an effect.
    pub(crate) fn causes(&self, id: InstanceId, entry: Entry, kind: EffectKind) -> Vec<BlockId> {
        let (instance, reach) = (&self.instances[id], self.reach(id, entry));
        let is_cause = |&block: &BlockId| {
            let end = &instance.built.body.blocks[block].end;
            let callee = instance.sites[block].and_then(|site| self.effects_at(site));
            match (end, kind) {
                (End::Raise { source: Source::Error(ty), .. }, EffectKind::Throws(wanted)) => {
                    wanted.is_none_or(|wanted| wanted.as_u32() == self.types.id(instance.fill(*ty)))
                }
                (End::Raise { source: Source::Caught { exit, .. }, .. }, EffectKind::Throws(wanted)) => {
                    wanted.is_none_or(|wanted| reach.in_flight.get(exit).is_some_and(|it| it.errors.contains(wanted)))
                }
                (_, EffectKind::Throws(None)) => {
                    callee.is_some_and(|c| !c.exits.errors.intersection(&reach.effects.exits.errors).is_empty())
                }
                (End::Call(call), EffectKind::Waits | EffectKind::Suspends) if call.waits != Waits::Freely => false,
                _ => callee.is_some_and(|callee| kind.holds(callee)),
            }
        };
        let mut found: Vec<_> =
            instance.built.order.iter().copied().filter(|&b| reach.blocks.contains(b)).filter(is_cause).collect();
        // What goes straight to the function's own exit is surely not caught.
        found.sort_by_key(|&block| instance.built.body.blocks[block].end.unwind().is_none_or(|edge| edge.exit != EXIT));
        found
    }

    /// Returns the calls and drops, from this block inward, through which an instance has an effect.
    pub(crate) fn chain(&self, id: InstanceId, block: BlockId, kind: EffectKind) -> Chain {
        let (mut steps, mut far_function) = (Vec::new(), None);
        let (mut seen, mut queue) = (FxHashSet::default(), VecDeque::from([(id, block)]));
        while let Some((id, block)) = queue.pop_front().filter(|_| steps.len() < LONGEST_CHAIN) {
            let instance = &self.instances[id];
            let Block { span, .. } = &instance.built.body.blocks[block];
            if !self.types.is_in_std(*span) && instance.built.def.owner().is_some() {
                steps.push(self.cause(id, block, kind));
            }
            let entry =
                if let Some(Site::Value(_, entry @ Entry::Drop)) = instance.sites[block] { entry } else { Entry::Call };
            for callee in instance.sites[block].into_iter().flat_map(|site| self.targets(site)) {
                let entry = if self.entries(callee).contains(&entry) { entry } else { Entry::Call };
                if queue.is_empty() && kind.holds(self.effects(callee, entry)) && seen.insert(callee) {
                    if let Some(Site::Value(Origin::Among(_), Entry::Call)) = instance.sites[block]
                        && let def @ (Def::Closure(..) | Def::Adapter(_)) = &self.instances[callee].built.def
                    {
                        far_function = far_function.or(def.declaration(self.types.program));
                    }
                    let is_new = |&block: &BlockId| {
                        self.instances[callee].sites[block]
                            .is_none_or(|site| self.targets(site).iter().any(|t| !seen.contains(t)))
                    };
                    queue
                        .extend(self.causes(callee, entry, kind).into_iter().find(is_new).map(|block| (callee, block)));
                }
            }
        }
        Chain { steps, far_function }
    }

    /// Describes what a block does in terms of its source, and never of the library functions that a form such as
    /// `select` is made of.
    pub(crate) fn cause(&self, id: InstanceId, block: BlockId, kind: EffectKind) -> Cause {
        let (program, instance, verb) = (self.types.program, &self.instances[id], kind.verb());
        let Block { end, span, .. } = &instance.built.body.blocks[block];
        let keyword = leading_keyword(program.sources.snippet(*span));
        // All else that such a form does has a span of its own.
        let braced = keyword.filter(|(_, word)| BRACED.contains(word) && program.sources.snippet(*span).ends_with('}'));
        let text = match (end, instance.sites[block], braced) {
            (End::Raise { .. }, ..) => "thrown here".into(),
            (End::Drop(_), _, Some((_, "for"))) => format!("dropping what is left when this `for` ends {verb}"),
            (End::Drop(drop), ..) => format!("{} {verb}", self.describe_drop(id, &drop.place)),
            (.., Some((_, word))) => format!("this `{word}` {verb}"),
            (_, Some(Site::Instance(callee)), _) => match (&self.instances[callee].built.def, keyword) {
                (Def::Function(callee), _) if !program.is_internal(callee.func) => {
                    format!("`{}` {verb}", program.functions[callee.func].path)
                }
                (Def::Dispatch(callee), _) => {
                    let (path, object) = (&program.functions[callee.func].path, self.types.show(callee.args[0]));
                    format!("`{path}` {verb} for a type that this `{object}` may hold")
                }
                (_, Some((_, "yield"))) if matches!(kind, EffectKind::Throws(_)) => {
                    "this `yield` can throw, as another generator throws or the program calls `throw` on one".into()
                }
                (Def::Function(_), Some((_, word))) => format!("this `{word}` {verb}"),
                _ => format!("this {verb}"),
            },
            (End::Yield(_), ..) => format!("this `yield foreach` {verb}"),
            (_, Some(Site::Value(Origin::Among(_), _)), _) => {
                format!("its origin is unknown, and some value of this type {verb}")
            }
            _ => format!("this call {verb}"),
        };
        let narrowed = braced.map(|(at, word)| (span.start + at, span.start + at + word.len() as u32));
        Cause { span: narrowed.map_or(*span, |(start, end)| Span { start, end, ..*span }), text }
    }

    fn describe_drop(&self, id: InstanceId, place: &Place) -> String {
        let body = &self.instances[id].built.body;
        if self.is_select_arm(id, place) {
            return "cancelling this arm".into();
        }
        let ty = self.types.show(body.place_ty(&self.types, place));
        format!("dropping {}, of type `{ty}`,", body.describe(&self.types, place))
    }

    /// Whether the place holds the frame of a `select` arm. Those are the only frames that start in an unnamed local.
    pub(crate) fn is_select_arm(&self, id: InstanceId, place: &Place) -> bool {
        let (instance, frame) = (&self.instances[id], self.types.program.lang_adt(LangType::Frame));
        let Some(local) = place.whole().map(|local| &instance.built.body.locals[local]) else { return false };
        let starts_here =
            |&made: &InstanceId| matches!(&self.instances[made].built.def, Def::Root(root) if root.span == local.span);
        local.name.is_empty()
            && matches!(local.ty.kind(), TyKind::Adt(adt, _) if *adt == frame)
            && instance.made.values().any(starts_here)
    }
}

/// Returns the offset and text of the keyword, among `BRACED` and `PREFIXES`, that an expression starts with after any
/// label.
fn leading_keyword(text: &str) -> Option<(u32, &str)> {
    let is_in_word = |c: char| c == '_' || c == '@' || c.is_ascii_alphanumeric() || !c.is_ascii();
    let labelled = text.trim_start_matches(is_in_word).trim_start().strip_prefix(':');
    let rest = labelled.map_or(text, str::trim_start);
    let word = rest.split(|c| !is_in_word(c)).next()?;
    (BRACED.contains(&word) || PREFIXES.contains(&word)).then_some(((text.len() - rest.len()) as u32, word))
}
