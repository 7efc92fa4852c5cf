//! `bide new`, `bide add` and `bide update`.

use std::process::Command;

use super::{Workspace, assert_has};
use crate::project::{Project, ends, prints};

#[test]
fn a_new_package_is_named_after_its_folder() {
    let project = Project::new();
    prints(project.bide("new").arg("café 2.0"));
    prints(project.bide("build --quick").current_dir(project.path("café 2.0")));
    assert_eq!(prints(&mut Command::new(project.path("café 2.0/café_2_0"))), "Hello, world!\n");
    project.refuses(&mut project.bide("update"), 1, &["no `bide.toml`"]);
}

#[test]
fn adding_and_updating_keep_comments_and_line_endings() {
    let work = Workspace::new();
    let first = work.publish_word("one", "v1");
    work.package("kit", "");
    let heading = "\u{feff}# Ours.\r\n[package]\r\nname = \"app\" # short\r\n";
    work.write("app/bide.toml", heading);
    work.write("app/deep/empty.bide", "");
    prints(work.bide("add kit --path ../../kit").current_dir(work.path("app/deep")));
    assert_eq!(work.read("app/bide.toml"), format!("{heading}\r\n[dependencies]\r\nkit = {{ path = \"../kit\" }}\r\n"));
    assert!(!work.path("app/bide.lock").exists());

    assert_has(&prints(&mut work.bide("add word --git ../word --tag v1")), &["Pinned word (tag `v1`)", &first[..12]]);
    prints(&mut work.bide("add same --git $ROOT/word"));
    let manifest = work.read("app/bide.toml").replace("word = ", "# Why.\r\nword = ").replace("1\" }", "1\" } # Old.");
    work.write("app/bide.toml", &manifest);
    let lock = work.read("app/bide.lock").replacen("[[git]]", "# Reviewed.\n[[git]]", 1) + "# The end.\n";
    work.write("app/bide.lock", lock.replacen(&format!("{first}\""), &format!("{first}\" # By Ada."), 1));
    prints(&mut work.bide("add word --git ../word --branch main"));
    assert_eq!(work.read("app/bide.toml"), manifest.replace("tag = \"v1\"", "branch = \"main\""));

    let second = work.publish_word("two", "v2");
    assert_eq!(prints(&mut work.bide("run")), "one\n");
    assert_has(&prints(&mut work.bide("update word")), &["Updated word", &second[..12]]);
    assert_eq!(prints(&mut work.bide("run")), "two\n");
    let lock = work.read("app/bide.lock");
    assert_has(
        &lock,
        &["# Reviewed.\n[[git]]\nname = \"word\"", &format!("{second}\" # By Ada."), "# The end.", &first],
    );
    prints(&mut work.bide("update"));
    assert_eq!(work.read("app/bide.lock"), lock.replace(&first, &second));
    assert_has(&prints(&mut work.bide("update")), &["Nothing to change"]);

    work.refuses(&mut work.bide("update absent"), &["no dependency `absent`"]);
    work.refuses(&mut work.bide("add word --git ../word --tag v9"), &["has no tag `v9`"]);
    work.refuses(&mut work.bide("add my-kit --path ../kit"), &["cannot be named `my-kit`"]);
    for words in ["add kit", "add kit --path ../kit --tag v1", "add kit --git ../word --tag v1 --branch main"] {
        ends(&mut work.bide(words), 2);
    }
}

#[test]
fn the_comments_of_a_removed_key_stay() {
    let work = Workspace::new();
    work.package("kit", "");
    let heading = "[package]\nname = \"app\"\n[dependencies.kit]\n";
    work.write("app/bide.toml", format!("{heading}# Audited.\ngit = \"../fork\" # Ours.\ntag = \"v1\"\n"));
    prints(&mut work.bide("add kit --path ../kit"));
    assert_eq!(work.read("app/bide.toml"), format!("{heading}# Audited.\n# Ours.\npath = \"../kit\"\n"));
}
