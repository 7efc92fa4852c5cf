//! Functions so long that the compiler divides them, or keeps their values in memory, behave as short ones do.

use std::ops::Range;

use crate::project::{Project, ends, prints};

const STEPS: usize = 400;

/// `long` keeps a number and a value with a destructor from each step. Its `stop` says where it ends early, and how.
/// A loop, a branch and a variable that is lent for writing lie among the steps.
fn program(wait: &str) -> String {
    let step = |n| {
        let extra = match n % 100 {
            50 => "for i in 0..n7 { total += i; marks.push(i) }",
            70 => "if stop == -1 { return total }",
            _ => "",
        };
        format!(
            "let h{n} = Handle {{ id: {n}, name: \"handle number {{total}}\" }}; let n{n} = step({n}, stop, mut total); {extra}\n"
        )
    };
    let steps: String = (0..STEPS).map(step).collect();
    let uses: String = (0..STEPS).map(|n| format!("total += n{n} + h{n}.id\n")).collect();
    format!(
        "let dropped = Cell.new(List[int].new())
         struct Handle {{ id: int, name: str }}
         impl Drop for Handle {{ fn drop(mut self) {{ dropped.update(|mut all| all.push(self.id)) }} }}
         fn step(n: int, stop: int, mut total: int) -> int {{
             {wait}
             if n == stop {{ throw n }}
             assert(n + 1000 != stop)
             total += 1
             n
         }}
         fn long(stop: int) -> int {{ var total = 0; var marks = List[int].new()
             {steps}{uses}total + marks.len()
         }}
         fn main() {{
             for stop in [-2, -1, 0, 333] {{
                 try {{ print(long(stop)) }} catch e: int {{ print(\"threw {{e}}\") }}
                 print(dropped.get())
                 dropped.set([])
             }}
             if os.args().contains(\"panic\") {{ long(1300) }}
         }}
         import std.os"
    )
}

fn behaves(wait: &str, shows_that_it_is_long: impl Fn(&Project) -> bool) {
    let project = Project::new();
    project.write("long.bide", program(wait));
    assert!(shows_that_it_is_long(&project));
    let dropped = |ids: Range<usize>| format!("{:?}", ids.rev().collect::<Vec<_>>());
    let (whole, early) = (STEPS * STEPS + STEPS / 100 * (21 + 7), 71 + 21);
    let expected = format!(
        "{whole}\n{}\n{early}\n{}\nthrew 0\n[0]\nthrew 333\n{}\n",
        dropped(0..STEPS),
        dropped(0..71),
        dropped(0..334)
    );
    for mode in ["--quick"].into_iter().chain(cfg!(feature = "llvm").then_some("--release")) {
        assert_eq!(prints(&mut project.bide(&format!("run long.bide --check-leaks {mode}"))), expected);
        let (_, stderr) = ends(&mut project.bide(&format!("run long.bide --check-leaks {mode} -- panic")), 101);
        let trace: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("  in ")).collect();
        let main = format!("main at long.bide:{}", 2 * STEPS + 20);
        assert_eq!(trace, ["step at long.bide:7", "long at long.bide:312", &main], "{stderr}");
    }
}

#[test]
fn a_plain_one_is_divided_into_pieces() {
    behaves("", |project| prints(&mut project.bide("build long.bide --quick --emit lir")).contains("long#piece2"));
}

#[test]
fn one_that_waits_keeps_its_values_together() {
    behaves("yield_now()", |project| {
        prints(&mut project.bide("build long.bide --emit fragments")).contains(" values (")
    });
}
