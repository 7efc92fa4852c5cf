//! What the compiler promises about the code that it emits.

use crate::project::{Project, prints};

fn emit(source: &str, stage: &str) -> String {
    let project = Project::new();
    project.write("program.bide", source);
    prints(&mut project.bide(&format!("build program.bide --emit {stage}")))
}

/// The text of each function of the low-level IR whose name starts with one of `prefixes`.
fn functions(lir: &str, prefixes: &[&str]) -> String {
    let is_wanted = |text: &&str| {
        let header = text.lines().find(|line| line.contains(" fn \"") && line.ends_with('{'));
        header.is_some_and(|header| prefixes.iter().any(|prefix| header.contains(&format!("fn \"{prefix}"))))
    };
    let found: Vec<&str> = lir.split_inclusive("\n}\n").filter(is_wanted).collect();
    assert!(!found.is_empty(), "no function starts with {prefixes:?}");
    found.into_iter().map(|text| &text[text.rfind(" fn \"").unwrap()..]).collect()
}

fn allocates(code: &str) -> bool {
    ["bide_alloc", "bide_frame_new", "bide_task_new", "bide_slab_enter"].iter().any(|name| code.contains(name))
}

fn context_size(fragments: &str, function: &str) -> u32 {
    let (_, rest) = fragments.split_once(&format!("fn {function}: context of ")).unwrap();
    rest.split_once(' ').unwrap().0.parse().unwrap()
}

#[test]
fn a_function_that_does_not_suspend_is_plain() {
    let source = "
        fn steps(n: int) -> int { if n == 1 { 0 } else { 1 + steps(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }) } }
        fn naps(n: int) -> int { if n == 0 { 0 } else { yield_now(); 1 + naps(n - 1) } }
        fn main() { print(naps(steps(27))) }";
    let (lir, fragments) = (emit(source, "lir"), emit(source, "fragments"));
    assert!(lir.contains("fn \"steps\" plain(i64) -> (i64)"), "{lir}");
    assert!(lir.contains("fn \"naps\" fragment(") && lir.contains("fn \"naps#2\" fragment("), "{lir}");
    assert!(!fragments.contains("fn steps") && fragments.contains("fragment naps#2: after naps"), "{fragments}");
}

#[test]
fn a_context_holds_only_what_is_live() {
    let source = "
        fn work(n: int) -> int {
            if n == 0 { return 0 }
            let early = n * 3
            print(early)
            let kept = n * 5
            yield_now()
            kept + work(n - 1)
        }
        fn main() { print(work(9)) }";
    let fragments = emit(source, "fragments");
    assert!(fragments.contains("work#1: after switching out; keeps kept, n\n"), "{fragments}");
    assert!(!fragments.contains("early"), "{fragments}");
    assert_eq!(context_size(&fragments, "work"), 32);
}

#[test]
fn a_frame_allocates_nothing_but_a_task_does() {
    let program = |annotation: &str| {
        let source = format!(
            "fn leaf(n: int) -> int {{ yield_now(); n + 1 }}
             fn branch(n: int) -> int {{ leaf(n) + leaf(n) }}
             fn main() {{ let f{annotation} = async branch(1); assert(await f == 4) }}"
        );
        functions(&emit(&source, "lir"), &["run_main", "main", "branch", "leaf"])
    };
    assert!(!allocates(&program("")));
    assert!(allocates(&program(": Task[int]")));
}

#[test]
fn generators_of_known_origin_fuse_into_the_loop() {
    let program = |wait: &str, source: &str| {
        let source = format!(
            "fn numbers(n: int) -> Gen[int] {{ for i in 0..n {{ {wait}\n yield i }} }}
             fn odd(input: Gen[int]) -> Gen[int] {{ for x in input {{ if x % 2 == 1 {{ yield x }} }} }}
             fn main() {{
                 var (total, factor) = (0, 3 + now().elapsed().as_secs())
                 for x in odd({source}).map(|x| x * factor).zip(numbers(50)).take(20) {{ total += x.0 + x.1 }}
                 assert(total > 0)
             }}"
        );
        let lir = emit(&source, "lir");
        let code = functions(&lir, &["run_main", "main"]);
        (allocates(&code), code.contains("call_indirect"), lir.contains(".machine."))
    };
    assert_eq!(program("", "numbers(100)"), (false, false, false));
    assert_eq!(program("if i % 8 == 0 { yield_now() }", "numbers(100)"), (false, false, false));
    assert_eq!(program("", "[numbers(100)].pop().unwrap()"), (true, true, true));
}

#[test]
fn a_big_argument_is_stored_once_however_many_wrappers_pass_it_down() {
    let fields =
        |count: usize, value: &str| (0..count).map(|i| format!("f{i}: {value}")).collect::<Vec<_>>().join(", ");
    for mode in ["", "own "] {
        let mut source = format!("struct Row {{ {} }}\nstruct Big {{ {} }}\n", fields(32, "int"), fields(32, "Row"));
        source += &format!("fn level0({mode}big: Big) -> int {{ yield_now(); big.f31.f31 }}\n");
        for level in 1..=10 {
            source +=
                &format!("fn level{level}({mode}big: Big) -> int {{ yield_now(); level{}(big) + 1 }}\n", level - 1);
        }
        source += &format!(
            "fn main() {{ let row = Row {{ {} }}; print(level10(Big {{ {} }})) }}",
            fields(32, "1"),
            fields(32, "row")
        );
        let size = context_size(&emit(&source, "fragments"), "run_main.frame");
        assert!((8192..9216).contains(&size), "`{mode}big` takes {size} bytes");
    }
}

#[test]
fn a_slice_that_is_only_read_is_not_copied() {
    let copies = |body: &str| {
        let source = format!(
            "fn first(items: List[int]) -> int {{ if items.len() > 2 {{ first(items[..2]) }} else {{ items[0] }} }}
             fn work(mut items: List[int]) -> int {{ {body} }}
             fn main() {{ var items = [1, 2, 3, 4]; print(work(mut items)) }}"
        );
        emit(&source, "mir").contains("copy_slice")
    };
    assert!(!copies("first(items[1..]) + items[1..3].sum()"));
    assert!(!copies("var total = 0; for run in items.windows(2) { total += first(run) }; total"));
    assert!(copies("let rest = items[1..]; items[1] = 0; first(rest)"));
}

#[test]
#[cfg(feature = "llvm")]
fn each_arm_of_an_interpreter_has_a_dispatch_of_its_own() {
    let arms: String = (0..10).map(|n| format!("{n} => total = (total * {} + at) % 100{n}\n", n + 2)).collect();
    let source = format!(
        "import std.os
        fn main() {{
            let code = os.args()[0].bytes()
            var (at, total) = (0, 0)
            loop {{
                match code[at] {{\n{arms}_ => break\n}}
                at += 1
            }}
            print(total)
        }}"
    );
    let dispatches = |stage| emit(&source, stage).matches("    i8 9, label").count();
    let (threaded, plain) = (dispatches("llvm-ir"), dispatches("llvm-ir --without=threading"));
    assert!(threaded >= plain + 9, "{threaded} against {plain}");
}

#[test]
fn a_header_has_each_doc_comment_once() {
    let source = "
        /// A place.
        @data
        struct Point { x: int }

        /// A counter.
        export struct Counter { count: int }

        /// About the block.
        impl Counter { export fn read(self) -> Point { Point { x: self.count } } }

        impl Counter {
            //// A rule.
            /// Makes one.
            export fn new() -> Counter { Counter { count: 0 } }
        }";
    let project = Project::new();
    project.write("counters.bide", source);
    prints(&mut project.bide("build counters.bide --lib --quick"));
    let header = std::fs::read_to_string(project.path("counters.h")).unwrap();
    for expected in
        ["\n\n// A place.\n// struct Point", "\n\n// A counter.\n", "\n\n// fn read(", "\n\n// Makes one.\n"]
    {
        assert_eq!(header.matches(expected).count(), 1, "{expected:?} in:\n{header}");
    }
}
