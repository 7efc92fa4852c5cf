//! The optimisations, each of which has a switch. A program means the same with any set of them.

/// Declares the enum together with its list and its names, so that the three cannot disagree.
macro_rules! optimisations {
    ($($(#[$comment:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Optimisation {
            $($(#[$comment])* $variant,)*
        }

        impl Optimisation {
            /// In the order in which they apply.
            pub const ALL: &[Optimisation] = &[$(Optimisation::$variant,)*];

            /// The name that `--without` takes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Optimisation::$variant => $name,)*
                }
            }
        }
    };
}

optimisations! {
    /// Borrows or moves a value where the program copies it.
    Elision = "elision",
    /// Compiles a small program as one unit, and not as one for each file.
    WholeProgram = "whole-program",
    /// Gives no reference count to the values of a type that the program never copies.
    Uncounted = "uncounted",
    /// Passes a big parameter on in the memory where it arrived.
    Forwarding = "forwarding",
    /// Tells the back end what the library knows, such as that lengths are small.
    Assumptions = "assumptions",
    /// Spends little effort on code that no loop or recursion can reach.
    RunOnce = "run-once",
    /// Propagates constants and copies, decides branches, and removes dead code.
    Folding = "folding",
    /// Inlines calls before the split.
    Inlining = "inlining",
    /// Turns slots into variables.
    Promotion = "promotion",
    /// Moves small allocations that never leave a function into its slots.
    Localisation = "localisation",
    /// Copies a generator into the function that steps it, so that it needs no machine.
    Fusion = "fusion",
    /// Copies blocks for each state of a fused generator.
    Specialisation = "specialisation",
    /// Copies a big value straight from its first place to its last.
    CopyChains = "copy-chains",
    /// Inlines a small function into itself once.
    RecursionUnrolling = "recursion-unrolling",
    /// Takes loads and tests out of loops that write to lists.
    Hoisting = "hoisting",
    /// Keeps one of the instances of a function whose code has come out the same.
    Merging = "merging",
    /// Gives each fragment its own copy of the blocks that it reaches.
    Duplication = "duplication",
    /// Restates the known bits of a variable after loading it from a context.
    KnownBits = "known-bits",
    /// Lets a recursive function that waits recurse by ordinary calls.
    DirectForms = "direct-forms",
    /// Runs LLVM's own pipeline.
    Llvm = "llvm",
    /// Vectorises loops that have checks.
    Kernels = "kernels",
    /// Unrolls loops that have checks.
    LoopUnrolling = "loop-unrolling",
    /// Splits a loop's range so that its middle needs no bounds checks.
    RangeSplitting = "range-splitting",
    /// Gives each arm of a big `match` in a loop its own jump to the next arm.
    Threading = "threading",
}

/// A set of optimisations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Optimisations(u32);

impl Optimisations {
    pub const NONE: Optimisations = Optimisations(0);

    /// Those of a release build.
    pub const ALL: Optimisations = Optimisations::of(Optimisation::ALL);

    /// Those of a quick build, which cost little time or save the back end more than they cost.
    pub const QUICK: Optimisations = {
        use Optimisation::*;
        Optimisations::of(&[
            Elision,
            Uncounted,
            Forwarding,
            RunOnce,
            Folding,
            Inlining,
            Promotion,
            Merging,
            Localisation,
            Fusion,
            Specialisation,
            CopyChains,
            Duplication,
            DirectForms,
        ])
    };

    pub const fn of(members: &[Optimisation]) -> Optimisations {
        match members {
            [] => Optimisations::NONE,
            [first, rest @ ..] => Optimisations(1 << *first as u32 | Optimisations::of(rest).0),
        }
    }

    pub fn has(self, optimisation: Optimisation) -> bool {
        self.0 & 1 << optimisation as u32 != 0
    }

    pub fn without(self, others: Optimisations) -> Optimisations {
        Optimisations(self.0 & !others.0)
    }
}
