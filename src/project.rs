//! `bide new`: starts a project.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};

use crate::output;

const MAIN: &str = r#"fn greeting(name: str) -> str {
    sleep(ms(10))
    "Hello, {name}!"
}

fn main() {
    let task = spawn greeting("world")
    print(await task)
}

test "greets by name" {
    assert_eq(greeting("Ada"), "Hello, Ada!")
}
"#;

pub fn new(folder: &Path) -> Result<()> {
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        bail!("`{}` exists already; name a new or empty folder", folder.display());
    }
    output::write_folder(folder, &[("main.bide".into(), MAIN.into()), (".gitignore".into(), "/main\n".into())])?;
    let main = folder.join("main.bide");
    let (run, test) = (output::quoted(main.display()), output::quoted(folder.display()));
    let _ = writeln!(io::stdout(), "Made {}. Try:\n  bide run {run}\n  bide test {test}", main.display());
    Ok(())
}
