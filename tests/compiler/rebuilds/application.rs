//! A program of many modules: its text, and what it must print.
//!
//! A module's first import is its *base*. Its `Row` and `Handle` contain those of the base, and its `chain` and
//! `lookup` call those of the base, so a change to one module reaches layouts, effects and contexts far above it.

use std::collections::BTreeMap;

/// The type of a field of `Row`, and its value.
pub const FIELDS: [(&str, &str); 6] = [
    ("int", "k + 1"),
    ("str", "\"s{k}\""),
    ("float", "float(k)"),
    ("bool", "k % 2 == 0"),
    ("List[int]", "[k, 2]"),
    ("str?", "None"),
];

#[derive(Default)]
pub struct Application {
    pub modules: BTreeMap<usize, Module>,
}

#[derive(Clone, Default)]
pub struct Module {
    /// The numbers of earlier modules. Those that do not exist are left out of the text.
    pub imports: Vec<usize>,
    /// Indices into `FIELDS`.
    pub fields: Vec<usize>,
    pub constant: usize,
    pub comment_lines: usize,
    pub helpers: usize,
    /// How many locals `lookup` keeps across its wait.
    pub kept_locals: usize,
    pub leaf_waits: bool,
    pub leaf_throws: bool,
    pub has_destructor: bool,
    pub has_global: bool,
    /// Whether it copies a list whose type nothing else copies, and which its base writes to.
    pub copies: bool,
    pub spawns: bool,
    pub recovers: bool,
}

impl Application {
    pub fn set(&mut self, number: usize, module: Option<Module>) {
        match module {
            Some(module) => self.modules.insert(number, module),
            None => self.modules.remove(&number),
        };
    }

    /// Gives the name and the text of each file.
    pub fn files(&self) -> Vec<(String, String)> {
        let imports = each(self.modules.keys(), |number| format!("import m{number}\n"));
        let calls = each(self.modules.keys(), |number| format!("    m{number}.run()\n"));
        let mut files = vec![
            ("main".to_owned(), format!("{imports}\nfn main() {{\n{calls}}}\n")),
            ("common".to_owned(), include_str!("common.bide.in").to_owned()),
        ];
        files.extend(self.modules.keys().map(|&number| (format!("m{number}"), self.text(number))));
        files
    }

    fn text(&self, number: usize) -> String {
        let (module, imports) = (&self.modules[&number], self.imports(number));
        let base = imports.first().map(|base| format!("m{base}.")).unwrap_or_default();
        let only = |is_wanted: bool, text: &str| if is_wanted { text.to_owned() } else { String::new() };
        let with_base = |text: &str| only(!base.is_empty(), text);
        let fields = || module.fields.iter().map(|&kind| FIELDS[kind]).enumerate();
        let copy = "var copy = items\n    $base$grow(mut copy)\n    print((items.len(), copy.len()))";
        let recover = "try { recover(|| $base$divide(0)) } catch _: Panic { print(\"recovered\") }";
        let destructor = "impl Drop for Handle {\n    fn drop(mut self) { print(\"dropped $number$\") }\n}";
        // A piece may hold the marks of those that follow it.
        let pieces = [
            ("imports", each(&imports, |other| format!("import m{other}\n"))),
            ("comments", "// A line that moves the rest down.\n".repeat(module.comment_lines)),
            ("global", only(module.has_global, "let NAMES = [\"a\", \"b\"].map(|name| \"{name}$number$\")")),
            ("use global", only(module.has_global, "print(NAMES[1])")),
            ("fields", each(fields(), |(n, (ty, _))| format!("    f{n}: {ty}\n"))),
            ("values", each(fields(), |(n, (_, value))| format!("        f{n}: {value},\n"))),
            ("base row", with_base("base: $base$Row")),
            ("make base row", with_base("base: $base$make(k + 1),")),
            ("base depth", with_base(" + $base$depth(row.base)")),
            ("base handle", with_base("base: $base$Handle")),
            ("open base", with_base("base: $base$open()")),
            ("destructor", only(module.has_destructor, destructor)),
            ("wait", only(module.leaf_waits, "yield_now()")),
            ("throw", only(module.leaf_throws, "if k == 1 { throw Refused { why: \"leaf $number$\" } }")),
            ("base chain", with_base(" + $base$chain(k)")),
            ("other leaves", each(imports.iter().skip(1), |other| format!(" + m{other}.leaf(0)"))),
            ("helpers", each(0..module.helpers, |n| format!("fn helper{n}(k: int) -> int {{ k * {n} + 1 }}\n\n"))),
            ("use helpers", each(0..module.helpers, |n| format!(" + helper{n}(2)"))),
            ("keep", each(0..module.kept_locals, |n| format!("    let kept{n} = \"kept {{k}}\"\n"))),
            ("use kept", each(0..module.kept_locals, |n| format!(" + kept{n}.len()"))),
            ("base lookup", with_base(" + $base$lookup(k)")),
            ("copy", only(module.copies, copy)),
            ("spawn", only(module.spawns, "print(await spawn $base$lookup(1))")),
            ("recover", only(module.recovers, recover)),
            ("constant", module.constant.to_string()),
            ("number", number.to_string()),
            ("base", base.clone()),
        ];
        let template = include_str!("module.bide.in").to_owned();
        pieces.iter().fold(template, |text, (mark, piece)| text.replace(&format!("${mark}$"), piece))
    }

    pub fn output(&self) -> String {
        each(self.modules.keys(), |&number| each(self.printed_lines(number), |line| line + "\n"))
    }

    /// What the module's `run` prints.
    fn printed_lines(&self, number: usize) -> Vec<String> {
        let (module, chain) = (&self.modules[&number], self.chain(number));
        let lookup = |chain: &[usize]| chain.iter().map(|link| 1 + 6 * self.modules[link].kept_locals).sum::<usize>();
        let leaves = chain.iter().flat_map(|&link| self.imports(link).into_iter().skip(1).chain([link]));
        let outcome = match chain.iter().find(|link| self.modules[link].leaf_throws) {
            Some(link) => format!("Refused {{ why: \"leaf {link}\" }}"),
            None => (chain.len() + leaves.map(|leaf| self.modules[&leaf].constant).sum::<usize>()).to_string(),
        };
        let score = module.helpers.pow(2);
        let mut lines = vec![outcome, format!("m{number} {score} renamed {} {}", chain.len(), lookup(&chain))];
        lines.extend(module.has_global.then(|| format!("b{number}")));
        lines.extend(module.copies.then(|| "(1, 2)".to_owned()));
        lines.extend(module.spawns.then(|| lookup(&chain[1.min(chain.len() - 1)..]).to_string()));
        lines.extend(module.recovers.then(|| "recovered".to_owned()));
        let dropped = chain.iter().filter(|link| self.modules[link].has_destructor);
        lines.extend(dropped.map(|link| format!("dropped {link}")));
        lines
    }

    fn imports(&self, number: usize) -> Vec<usize> {
        self.modules[&number].imports.iter().copied().filter(|other| self.modules.contains_key(other)).collect()
    }

    /// The module, its base, the base of that, and so on.
    fn chain(&self, number: usize) -> Vec<usize> {
        std::iter::successors(Some(number), |&link| self.imports(link).first().copied()).collect()
    }
}

fn each<T>(items: impl IntoIterator<Item = T>, text: impl FnMut(T) -> String) -> String {
    items.into_iter().map(text).collect()
}
