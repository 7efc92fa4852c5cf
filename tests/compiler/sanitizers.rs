//! The sanitizers see into generated code.

use crate::project::{Project, ends};

const MEMORY: &str = "extern \"C\" fn malloc(size: int) -> Ptr[int]\nextern \"C\" fn free(memory: Ptr[int])\n";

#[test]
fn a_read_of_freed_memory_is_reported() {
    let project = Project::new();
    let main = "fn main() { unsafe { let p = malloc(8); *p = 1; print(p); free(p); yield_now(); print(*p) } }";
    project.write("freed.bide", format!("{MEMORY}{main}"));
    let (_, report) = ends(&mut project.bide("run freed.bide --sanitize address"), 1);
    assert!(report.contains("heap-use-after-free") && report.contains("freed.bide:3"), "{report}");
}

#[test]
fn a_data_race_is_reported() {
    let project = Project::new();
    let main = "
        extern \"C\" fn usleep(micros: u32) -> i32
        fn bump(p: Ptr[int], arrived: Cell[int]) {
            arrived.update(|mut n| n += 1)
            let waiting = now()
            while arrived.get() < 2 { assert(waiting.elapsed() < secs(20)) }
            // Few steps: the sanitizer drops a report once the earlier access has left its history.
            for _ in 0..50 {
                unsafe {
                    *p += 1
                    usleep(1000)
                }
            }
        }
        fn main() {
            let (p, arrived) = (unsafe { malloc(8) }, Cell.new(0))
            unsafe { *p = 0 }
            let other = spawn bump(p, arrived)
            bump(p, arrived)
            await other
        }";
    project.write("race.bide", format!("{MEMORY}{main}"));
    let (_, report) = ends(project.bide("run race.bide --sanitize thread").env("BIDE_THREADS", "2"), 66);
    assert!(report.contains("data race"), "{report}");
}
