//! Says in Markdown whether a function suspends and what it throws.
//!
//! A trait's method has no effects of its own. It makes promises, and each `impl` has effects within those.

use std::collections::BTreeSet;

use bide_passes::{Checked, Outcome};
use bide_syntax::Span;
use bide_types::Program;
use bide_types::items::{FnId, FnKind};

use crate::names::function_declared_at;
use crate::{Snapshot, one_line};

/// How many types are named among those whose `impl`s have the same effects.
const MAX_TYPES: usize = 6;

impl Snapshot {
    /// Those of the call at `name` if there is one, and otherwise of every instance of the function. `is_decided` says
    /// that the call's types decide which function runs. Gives `None` if the program has errors.
    pub(crate) fn effects(&self, declared: Span, name: Option<Span>, is_decided: bool) -> Option<String> {
        let program = self.program();
        let function = function_declared_at(program, declared)?;
        self.with_checked(|checked| {
            if program.is_trait_member(function) && !is_decided {
                return Some(of_trait_method(program, checked, function));
            }
            let here = name.map(|name| checked.outcomes(function, Some(name))).filter(|found| !found.is_empty());
            of_function(program, function, &here.unwrap_or_else(|| checked.outcomes(function, None)))
        })?
    }
}

fn of_function(program: &Program, function: FnId, outcomes: &[Outcome]) -> Option<String> {
    let heading = if program.functions[function].is_generator { "A generator. " } else { "" };
    Some(format!("{heading}{}", describe(outcomes)?))
}

/// The promises, and then a list with an item for each set of effects that some `impl` has.
fn of_trait_method(program: &Program, checked: &Checked, method: FnId) -> String {
    let given = program.implementations().filter_map(|block| {
        let shown = match block.of_type {
            Some(name) if program.is_derived(block.heading.file) => name,
            _ => block.heading,
        };
        Some((*block.methods.get(&method)?, format!("`{}`", one_line(program.sources.text(shown.file), shown))))
    });
    let mut bodies: Vec<_> = given.collect();
    bodies.sort_by_key(|&(function, _)| program.functions[function].in_std);
    let must_not_suspend = bodies.iter().any(|&(function, _)| program.functions[function].must_not_suspend);
    if program.functions[method].kind == FnKind::Defined {
        bodies.push((method, "the default".to_owned()));
    }
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (function, owner) in bodies {
        let Some(effects) = of_function(program, function, &checked.outcomes(function, None)) else { continue };
        match groups.iter_mut().find(|group| group.0 == effects) {
            Some(group) => group.1.push(owner),
            None => groups.push((effects, vec![owner])),
        }
    }
    let item = |(effects, owners): (String, Vec<String>)| {
        let (named, others) = owners.split_at(owners.len().min(MAX_TYPES));
        let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        format!("\n- For {}{more}: {effects}", named.join(", "))
    };
    let list: String = groups.into_iter().map(item).collect();
    promises(program, method, must_not_suspend) + if list.is_empty() { "" } else { "\n" } + &list
}

fn promises(program: &Program, method: FnId, must_not_suspend: bool) -> String {
    let function = &program.functions[method];
    let suspends = if function.nosuspend || must_not_suspend { "Promises not to suspend" } else { "May suspend" };
    let errors: Vec<_> =
        function.throws.iter().map(|&ty| format!("`{}`", program.show(ty, &function.generics))).collect();
    match () {
        _ if function.nothrow => format!("{suspends}. Promises not to throw."),
        _ if errors.is_empty() => format!("{suspends}. May throw."),
        _ => format!("{suspends}. Promises to throw only {}.", errors.join(", ")),
    }
}

fn describe(outcomes: &[Outcome]) -> Option<String> {
    const SOMETIMES: &str = " for some arguments";
    let first = outcomes.first()?;
    let suspends = match outcomes.iter().filter(|outcome| outcome.suspends).count() {
        0 => "Does not suspend".to_owned(),
        count => format!("**Suspends**{}", if count < outcomes.len() { SOMETIMES } else { "" }),
    };
    let errors: BTreeSet<_> = outcomes.iter().flat_map(|outcome| &outcome.errors).collect();
    let errors: Vec<_> = errors.into_iter().map(|error| format!("`{error}`")).collect();
    let varies = outcomes.iter().any(|outcome| outcome.errors != first.errors);
    Some(if errors.is_empty() {
        format!("{suspends}. Does not throw.")
    } else {
        format!("{suspends}. **Throws** {}{}.", errors.join(", "), if varies { SOMETIMES } else { "" })
    })
}
