//! `bide doc`, and `docs/library.md`, which it makes.

mod browser;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::project::{Project, prints};

const COMMAND: &str = "BIDE_BLESS=1 cargo test --test compiler library_page";

/// Each function's doc comment is the list of effects that its page must show.
const EFFECTS: &str = include_str!("effects.bide");

const KIT: &str = "/// A thing.
pub struct Part { pub size: int = 3, secret_field: int = 0 }
impl Part {
    /// Adds them.
    @operator(\"+\") pub fn plus(self, other: Part) -> Part { Part { size: self.size + other.size } }
    fn secret_method(self) {}
}
enum SecretType: u8 { A = 1 }
impl SecretType { pub fn secret_behind(self) {} }
fn secret_function() {}
";

const HOSTILE: &str = r#"import kit
import std.http

/// **Bold** <script>alert(1)</script> [a](javascript:alert(2)) [b](JaVaScRiPt&#58;alert(3)) <javascript:alert(4)>
/// ![c](https://example.com/c.png) [d](https://example.com/"onclick="alert(5)) [e](absent.html) <img src=x onerror=alert(6)>
///
/// <div onclick="alert(7)">[f](javascript:alert(8))</div>
///
/// ```"><script>alert(9)</script>
/// let x = 1 < 2
/// ```
pub fn respond(part: kit.Part, request: http.Request) -> List[kit.Part?] { [] }

/// A text.
pub let MARKUP = "</code><script>`"

/// Its name differs from the next only by case.
pub struct Größe {}

/// See above.
pub struct GRÖßE {}
"#;

/// A package `app` that depends on `kit`.
fn packages() -> Project {
    let project = Project::new();
    project.write("kit/bide.toml", "[package]\nname = \"kit\"\n");
    project.write("kit/lib.bide", "pub import inner.parts.{Part}\n");
    project.write("kit/inner/parts.bide", KIT);
    project.write("app/bide.toml", "[package]\nname = \"app\"\n[dependencies]\nkit = { path = \"../kit\" }\n");
    project.write("app/main.bide", "fn main() {}\n");
    project.write("app/web.bide", HOSTILE);
    project.write("app/not-a-module.bide", "fn (");
    project
}

fn read_pages(folder: &Path) -> HashMap<String, String> {
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap());
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect()
}

/// Gives each text that lies between `start` and the next `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap())
}

/// Gives the values of an attribute in a page's tags.
fn attributes<'a>(page: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    between(page, "<", ">").flat_map(move |tag| between(tag, start, "\""))
}

fn effects_of(page: &str, function: &str) -> String {
    let start = format!("<section id=\"{function}\">");
    let section = between(page, &start, "</section>").next().unwrap_or_else(|| panic!("there is no `{function}`"));
    let list = between(section, "<ul class=\"effects\">", "</ul>").next().unwrap().replace("</li><li", "; <li");
    list.split('<').map(|piece| piece.split_once('>').map_or(piece, |parts| parts.1)).collect()
}

#[test]
fn the_library_page_is_up_to_date_and_every_public_item_has_a_doc_comment() {
    let reference = prints(&mut Project::new().bide("doc --format markdown --require-docs"));
    let page =
        include_str!("introduction.txt").replace("COMMAND", COMMAND) + reference.strip_prefix("# std\n").unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/library.md");
    if std::env::var_os("BIDE_BLESS").is_some_and(|value| value == "1") {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/library.md is out of date; run `{COMMAND}`");
}

#[test]
fn the_pages_have_working_links_right_effects_and_only_public_items() {
    let project = packages();
    project.write("app/effects.bide", EFFECTS);
    assert_eq!(prints(&mut project.bide("doc app")), "Wrote app/bide-doc/index.html\n");
    let pages = read_pages(&project.path("app/bide-doc"));
    check_links(&pages);

    let cases = EFFECTS.split("/// ").skip(1).map(|rest| rest.split_once('\n').unwrap());
    let own: String = pages.iter().filter(|page| page.0.starts_with("app.effects.")).map(|page| &**page.1).collect();
    for (expected, declaration) in cases {
        let name = declaration.split_once("fn ").unwrap().1.split(['(', '[']).next().unwrap();
        assert_eq!(effects_of(&own, name), expected, "for `{name}`");
    }
    for (page, function, expected) in [
        ("core.html", "sleep", "can wait; never throws"),
        ("core.html", "drop", "depends on its arguments"),
        ("core.Float.html", "hypot", "never waits; never throws"),
        ("core.Gen.html", "map", "depends on its arguments"),
        ("core.List.html", "len", "never waits; never throws"),
        ("std.fs.html", "read_text", "can wait; throws io.IoError"),
    ] {
        assert_eq!(effects_of(&pages[page], function), expected, "for `{function}`");
    }

    let web = &pages["app.web.html"];
    for link in ["kit.inner.parts.Part.html\">Part<", "std.http.Request.html\">Request<", "core.List.html\">List<"] {
        assert!(web.contains(link), "{link}\n{web}");
    }
    assert!(pages["kit.html"].contains("Part.html\">Part<") && pages["kit.html"].contains("A thing."));
    assert!(pages["kit.inner.parts.Part.html"].contains("self + <a"));
    assert!(pages.values().all(|page| !page.contains("secret_") && !page.contains("SecretType")));
    assert_eq!(pages.keys().map(|name| name.to_lowercase()).collect::<HashSet<_>>().len(), pages.len());

    let text = between(web, "<main>", "</main>").next().unwrap();
    assert!(text.contains("<strong>Bold</strong> &lt;script&gt;alert(1)"), "{text}");
    for tag in between(text, "<", ">") {
        let has_handler = tag.contains(" on") || tag.to_lowercase().contains("javascript");
        assert!(!has_handler && !["script", "img", "div"].iter().any(|name| tag.starts_with(name)), "{tag}");
    }
}

fn check_links(pages: &HashMap<String, String>) {
    let mut anchors = HashMap::new();
    let mut links = Vec::new();
    for (name, page) in pages.iter().filter(|page| page.0.ends_with(".html")) {
        let ids: HashSet<&str> = attributes(page, " id=\"").collect();
        assert_eq!(ids.len(), attributes(page, " id=\"").count(), "{name} has an id twice");
        anchors.insert(name.as_str(), ids);
        let outward = |link: &&str| link.starts_with("https://");
        let inward = attributes(page, " href=\"").filter(|link| !outward(link)).chain(attributes(page, " src=\""));
        links.extend(inward.map(|link| (name.as_str(), link)));
    }
    let index = pages["search-index.js"].split_once("const searchIndex = ").unwrap().1.trim_end_matches(";\n");
    let index: Vec<[String; 4]> = serde_json::from_str(index).unwrap();
    links.extend(index.iter().map(|row| ("index.html", row[2].as_str())));
    assert!(index.len() > 1000 && links.len() > 5000);
    for (from, link) in links {
        let link = percent_encoding::percent_decode_str(link).decode_utf8().unwrap();
        let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
        let file = if file.is_empty() { from } else { file };
        assert!(pages.contains_key(file) && (anchor.is_empty() || anchors[file].contains(anchor)), "{from}: {link}");
    }
}

#[test]
fn markdown_keeps_a_comment_as_text() {
    let page = prints(&mut packages().bide("doc app --format markdown"));
    assert!(page.starts_with("# app\n") && page.contains("## app.web") && !page.contains("## kit"), "{page}");
    for escaped in [r"\<script>alert(1)", r"\[a](", r"\[b](", r"\<javascript:", r"\![c]", r"\<img", r"\<div", r"\[f]("]
    {
        assert!(page.contains(escaped), "{escaped}\n{page}");
    }
}

#[test]
fn a_comment_at_the_top_of_a_file_describes_its_module() {
    let project = packages();
    project.write("app/web.bide", "\u{feff}/// About the web.\r\n\r\n/// Gives one.\r\npub fn one() -> int { 1 }\r\n");
    let page = prints(&mut project.bide("doc app --format markdown"));
    assert!(page.contains("web\n\nAbout the web.\n\n|") && page.contains("| Gives one. |"), "{page}");
}

#[test]
fn only_its_own_files_are_replaced_or_removed() {
    let project = packages();
    let read = || read_pages(&project.path("out"));
    project.write("out/notes.html", "mine");
    prints(&mut project.bide("doc app -o out"));
    fs::copy(project.path("out/app.web.html"), project.path("out/copy.html")).unwrap();
    let before = read();

    // A failure changes nothing.
    project.write("app/web.bide", "pub fn broken() -> int { missing }\n");
    project.refuses(&mut project.bide("doc app -o out"), 1, &["app/web.bide:1:", "missing"]);
    project.write("app/web.bide", "pub fn bare() {}\n");
    project.refuses(&mut project.bide("doc app -o out --require-docs"), 1, &["web.bide:1:8", "no doc comment"]);
    assert!(read() == before);

    prints(&mut project.bide("doc --std -o out"));
    let after = read();
    assert!(after.keys().all(|name| !name.starts_with("app.") && !name.starts_with('.')));
    assert_eq!((&*after["notes.html"], &after["copy.html"]), ("mine", &before["copy.html"]));

    project.write("theirs/core.html", "mine");
    project.refuses(&mut project.bide("doc -o theirs"), 1, &["`theirs/core.html` was not written by `bide doc`"]);
    assert_eq!(read_pages(&project.path("theirs")), [("core.html".to_owned(), "mine".to_owned())].into());
}

#[test]
fn a_path_that_is_in_no_package_is_refused() {
    let project = Project::new();
    symlink("nowhere", project.path("dangling")).unwrap();
    project.refuses(&mut project.bide("doc hello.bide"), 1, &["`hello.bide` is in no package"]);
    project.refuses(&mut project.bide("doc dangling"), 1, &["cannot read `dangling`"]);
    project.refuses(&mut project.bide("doc . --std"), 2, &["--std"]);
}
