//! Code grows in proportion to the source.

use crate::project::{Project, prints};

/// A function with `count` waits, each with one more destructor live than the last.
fn waits_and_destructors(count: usize, drop_waits: bool) -> String {
    let steps: String = (0..count).map(|i| format!("let h{i} = Handle {{ id: {i} }}\npause({i})\n")).collect();
    let wait = if drop_waits { "pause(self.id)" } else { "" };
    format!(
        "let total = Cell.new(0)
         struct Handle {{ id: int }}
         impl Drop for Handle {{ fn drop(mut self) {{ {wait}\n total.update(|mut n| n += self.id) }} }}
         fn pause(id: int) {{ yield_now(); if id < 0 {{ throw id }} }}
         fn many() {{ {steps} }}
         fn main() {{ many(); print(total.get()) }}"
    )
}

#[test]
fn waits_and_live_destructors() {
    for drop_waits in [false, true] {
        let project = Project::new();
        let lines = |count| {
            project.write("many.bide", waits_and_destructors(count, drop_waits));
            prints(&mut project.bide("build many.bide --emit lir")).lines().count()
        };
        let (large, small) = (lines(1000), lines(100));
        assert!(large <= 11 * small, "{small} lines of IR for 100, but {large} for 1,000");
        assert_eq!(prints(&mut project.bide("run many.bide --check-leaks")), "4950\n");
    }
}

#[test]
fn frames_share_the_code_that_awaits_and_drops_them() {
    let project = Project::new();
    let steps: String = (0..20).map(|i| format!("let f{i} = async work({i})\ntotal += await f{i}\n")).collect();
    let work = "fn work(n: int) -> int { yield_now(); n }";
    project.write("many.bide", format!("{work}\nfn main() {{ var total = 0\n{steps}print(total) }}"));
    let watchers = |flags: &str| {
        let lir = prints(&mut project.bide(&format!("build many.bide --quick --emit lir{flags}")));
        lir.lines().filter(|line| line.contains("fn \"Task.watch[int]") && !line.contains('#')).count()
    };
    assert_eq!((watchers(""), watchers(" --without merging")), (1, 20));
    assert_eq!(prints(&mut project.bide("run many.bide --check-leaks")), "190\n");
}
