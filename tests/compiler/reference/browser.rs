//! Drives the search of a reference with real keys in Chromium, over its DevTools protocol on a pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::packages;
use crate::is_full_matrix;
use crate::project::{Project, prints};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --remote-debugging-pipe";
const CHOSEN: &str = "document.querySelector('[aria-selected=true] code')?.textContent";

#[test]
fn the_search_works_from_the_keyboard() {
    if !is_full_matrix() {
        return;
    }
    let project = packages();
    prints(&mut project.bide("doc app -o out"));
    let mut browser = Browser::open(&project, &format!("file://{}", project.path("out/index.html").display()));
    browser.awaits("document.title + ' ' + document.readyState", "Reference · app complete");

    browser.types("/fs.read_");
    browser.awaits(CHOSEN, "std.fs.read_bytes");
    browser.presses(&["ArrowDown", "ArrowDown", "ArrowUp"]);
    browser.awaits(CHOSEN, "std.fs.read_text");
    browser.presses(&["Enter"]);
    let place = "document.title + ' ' + document.querySelector(':target')?.id + ' ' + document.readyState";
    browser.awaits(place, "std.fs · app read_text complete");

    // A summary is shown as text, however it looks.
    browser.types("/respond");
    browser.awaits("document.querySelector('.summary')?.textContent.slice(0, 21)", "Bold <script>alert(1)");
    browser.types("zzz");
    browser.awaits("document.querySelector('[role=listbox]').innerText", "Nothing matches.");
    browser.presses(&["Escape"]);
    browser.awaits("String(document.querySelector('[role=listbox]').hidden)", "true");
}

struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    requests: u64,
}

impl Browser {
    fn open(project: &Project, url: &str) -> Browser {
        let chromium = which::which("chromium").expect("`chromium` is not on the PATH");
        let mut shell = Command::new("sh");
        // Chromium reads requests from descriptor 3 and replies on 4.
        shell.args(["-c", "exec timeout 120 \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh"]).arg(chromium);
        shell.args(FLAGS.split(' ')).args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        shell.arg(format!("--user-data-dir={}", project.path("profile").display()));
        let mut process = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Browser { process, replies, session: None, requests: 0 };
        let target = browser.ask("Target.createTarget", json!({ "url": url }))["targetId"].take();
        let mut attached = browser.ask("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        browser.session = Some(attached["sessionId"].take());
        browser
    }

    /// Returns the result, or null if there was an error.
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let mut request = json!({ "id": self.requests, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            let mut reply: Value = serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium ended")).unwrap();
            if reply["id"] == self.requests {
                return reply["result"].take();
            }
        }
    }

    fn types(&mut self, text: &str) {
        for key in text.chars() {
            self.ask("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": key }));
        }
    }

    fn presses(&mut self, keys: &[&str]) {
        for key in keys {
            self.ask("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key }));
        }
    }

    /// Waits until a JavaScript expression has this value, as a page may still be loading.
    #[track_caller]
    fn awaits(&mut self, expression: &str, expected: &str) {
        let mut found = Value::Null;
        for _ in 0..600 {
            found = self.ask("Runtime.evaluate", json!({ "expression": expression }))["result"]["value"].clone();
            if found == expected {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("`{expression}` is {found}, and not {expected:?}");
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes, which `wait` sees to.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
