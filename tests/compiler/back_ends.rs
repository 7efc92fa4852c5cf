//! Which back end serves a command, and that each gives the same bytes every time.

use std::fs;
use std::process::Command;

use crate::project::{Project, ends, prints};

#[test]
fn run_is_quick_and_build_optimises_unless_a_flag_decides() {
    let project = Project::new();
    for (words, backend) in [
        ("run", "cranelift"),
        ("run --release", "llvm"),
        ("run --cpu native", "llvm"),
        ("build", "llvm"),
        ("build --quick", "cranelift"),
        ("build --emit clif", "cranelift"),
    ] {
        project.make_new("hello.bide");
        let (_, timings) = ends(&mut project.bide(&format!("{words} hello.bide --timings")), 0);
        assert!(timings.contains(backend), "{words}\n{timings}");
    }
}

#[test]
fn flags_for_both_back_ends_are_refused() {
    let project = Project::new();
    for flag in ["--sanitize address", "--cpu native", "--emit asm", "--emit llvm-ir"] {
        let name = flag.split(' ').next().unwrap();
        project.refuses(&mut project.bide(&format!("build hello.bide --quick {flag}")), 2, &[name, "needs LLVM"]);
    }
    project.refuses(&mut project.bide("build hello.bide --release --emit clif"), 2, &["needs Cranelift"]);
    project.refuses(&mut project.bide("build hello.bide --release --quick"), 2, &["--release", "--quick"]);
}

/// Big enough for LLVM to take in parts, which share functions, types, constants and a global.
fn big_program(steps: i64) -> (String, i64) {
    let mut source = "let calls = Cell.new(0)\nfn step0(x: int) -> int { throw x }\n".to_owned();
    for n in 1..=steps {
        source += &format!(
            "struct Item{n} {{ name: str }}
             fn step{n}(x: int) -> int {{
                 calls.update(|mut count| count += 1)
                 let items = [Item{n} {{ name: \"{{x}}\" }}]
                 if x % 7 == 0 {{ yield_now() }}
                 step{}(x + items.len() * {n})
             }}\n",
            n - 1
        );
    }
    source += &format!("fn main() {{ print(try {{ step{steps}(0) }} catch x: int {{ x + calls.get() }}) }}");
    (source, steps * (steps + 1) / 2 + steps)
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let (source, answer) = big_program(200);
    let projects = [(Project::new(), "1"), (Project::new(), "5")];
    for backend in ["--quick", "--release"] {
        let [first, second] = projects.each_ref().map(|(project, threads)| {
            project.write("big.bide", &source);
            let mut build = project.bide(&format!("build big.bide {backend}"));
            prints(build.env("BIDE_CACHE", project.path("cache")).env("RAYON_NUM_THREADS", threads));
            assert_eq!(prints(&mut Command::new(project.path("big"))), format!("{answer}\n"));
            fs::read(project.path("big")).unwrap()
        });
        assert!(first == second, "{backend} gave two executables");
    }
}
