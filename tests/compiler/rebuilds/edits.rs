//! The edits, and the program that they start from.

use fastrand::Rng;

use super::application::{Application, FIELDS, Module};

/// Enough for a program of about 3,000 lines, which the compiler does not treat as small.
const MODULES: usize = 30;
/// Most edits go to the first few modules, since those have the farthest callers.
const EARLY_MODULES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    ChangeConstant,
    AddLines,
    StartWaiting,
    StopWaiting,
    StartThrowing,
    StopThrowing,
    AddField,
    KeepLocal,
    AddDestructor,
    FirstCopy,
    FirstSpawn,
    FirstRecover,
    FirstGlobal,
    AddFunction,
    RemoveFunction,
    AddImport,
    RemoveImport,
    AddModule,
    RemoveModule,
    /// Takes back one earlier edit and leaves the others, so the program as a whole is usually still new to the cache.
    Undo,
}

use Edit::*;

pub const EDITS: [Edit; 21] = [
    ChangeConstant,
    AddLines,
    StartWaiting,
    StopWaiting,
    StartThrowing,
    StopThrowing,
    AddField,
    KeepLocal,
    AddDestructor,
    FirstCopy,
    FirstSpawn,
    FirstRecover,
    FirstGlobal,
    AddFunction,
    RemoveFunction,
    AddImport,
    RemoveImport,
    AddModule,
    RemoveModule,
    Undo,
    Undo,
];

pub struct Editor {
    pub application: Application,
    chance: Rng,
    /// The number of each module that was edited, and what it was before, if it existed.
    history: Vec<(usize, Option<Module>)>,
}

impl Editor {
    pub fn new(seed: u64) -> Editor {
        let mut editor = Editor { application: Application::default(), chance: Rng::with_seed(seed), history: vec![] };
        for number in 0..MODULES {
            let module = editor.new_module(number);
            editor.application.modules.insert(number, module);
        }
        // These give `StopWaiting` and `StopThrowing` something to stop, whichever order the edits come in.
        editor.apply(StartWaiting);
        editor.apply(StartThrowing);
        editor
    }

    pub fn shuffled_edits(&mut self) -> Vec<Edit> {
        let mut edits = EDITS.to_vec();
        self.chance.shuffle(&mut edits);
        edits
    }

    /// Makes the edit, and gives the number of the module that it changed.
    pub fn apply(&mut self, edit: Edit) -> usize {
        if let Undo = edit {
            let (number, before) = self.history.remove(self.chance.usize(..self.history.len()));
            self.application.set(number, before);
            return number;
        }
        let number = self.choose_module(edit);
        let before = self.application.modules.get(&number).cloned();
        let mut module = before.clone().unwrap_or_else(|| self.new_module(number));
        match edit {
            ChangeConstant => module.constant += self.chance.usize(1..1000),
            AddLines => module.comment_lines += self.chance.usize(1..200),
            StartWaiting | StopWaiting => module.leaf_waits = matches!(edit, StartWaiting),
            StartThrowing | StopThrowing => module.leaf_throws = matches!(edit, StartThrowing),
            AddField => module.fields.insert(0, self.chance.usize(..FIELDS.len())),
            KeepLocal => module.kept_locals += self.chance.usize(1..4),
            AddDestructor => module.has_destructor = true,
            FirstCopy => module.copies = true,
            FirstSpawn => module.spawns = true,
            FirstRecover => module.recovers = true,
            FirstGlobal => module.has_global = true,
            AddFunction => module.helpers += 1,
            RemoveFunction => module.helpers = module.helpers.saturating_sub(1),
            AddImport => module.imports.extend(self.chance.choice(unimported(number, &module))),
            RemoveImport => module.imports = module.imports.into_iter().skip(1).collect(),
            AddModule | RemoveModule | Undo => {}
        }
        self.application.set(number, (!matches!(edit, RemoveModule)).then_some(module));
        self.history.push((number, before));
        number
    }

    /// Prefers an early module in which the edit would change something.
    fn choose_module(&mut self, edit: Edit) -> usize {
        if let AddModule = edit {
            return MODULES;
        }
        let suits = |&(&number, module): &(&usize, &Module)| match edit {
            StartWaiting => !module.leaf_waits,
            StopWaiting => module.leaf_waits,
            StartThrowing => !module.leaf_throws,
            StopThrowing => module.leaf_throws,
            RemoveFunction => module.helpers > 0,
            AddImport => !unimported(number, module).is_empty(),
            RemoveImport => !module.imports.is_empty(),
            _ => true,
        };
        let modules = &self.application.modules;
        let suitable: Vec<_> = modules.iter().filter(suits).map(|(&number, _)| number).take(EARLY_MODULES).collect();
        self.chance.choice(suitable).or(modules.keys().next().copied()).unwrap()
    }

    fn new_module(&mut self, number: usize) -> Module {
        let chance = &mut self.chance;
        // The first imports form a binary tree, so that every module has a chain of callers or callees.
        let mut module = Module {
            imports: number.checked_sub(1).map(|earlier| earlier / 2).into_iter().collect(),
            fields: (0..chance.usize(2..5)).map(|_| chance.usize(..FIELDS.len())).collect(),
            constant: chance.usize(..1000),
            helpers: chance.usize(1..4),
            ..Module::default()
        };
        module.imports.extend(chance.choice(unimported(number, &module)));
        module
    }
}

/// The modules that this one could import without making a cycle.
fn unimported(number: usize, module: &Module) -> Vec<usize> {
    (0..number).filter(|other| !module.imports.contains(other)).collect()
}
