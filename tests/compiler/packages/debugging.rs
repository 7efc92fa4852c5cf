//! gdb finds the sources of dependencies.

use std::process::Command;

use super::{Workspace, assert_has};
use crate::project::prints;

#[test]
fn gdb_shows_the_source_of_a_fetched_and_of_a_local_dependency() {
    let work = Workspace::new();
    work.publish_word("fetched", "v1");
    work.package("near", "");
    work.write("near/near.bide", "pub fn text() -> str { \"local\" }\n");
    work.package("app", "word = { git = \"file://$ROOT/word\", tag = \"v1\" }\nnear = { path = \"../near\" }");
    work.write("app/main.bide", "import word\nimport near.near\nfn main() { print(word.text() + near.text()) }\n");
    prints(&mut work.bide("build -g --quick -o program"));
    let mut gdb = Command::new("timeout");
    gdb.args(["60", "gdb", "-batch", "-nx"]).arg(work.path("app/program")).current_dir("/");
    let commands = ["break lib.bide:1", "break near.bide:1", "run", "continue"];
    let said = prints(gdb.args(commands.iter().flat_map(|command| ["-ex", command])));
    assert_has(&said, &["{ \"fetched\" }", "{ \"local\" }"]);
}
