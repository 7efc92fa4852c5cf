//! The repository's programs, as they are and disturbed.

use std::path::Path;

use bide_syntax::{Kind, Parse, SyntaxToken};
use fastrand::Rng;

use crate::{checked_format, parse, tokens};

const DISTURBED_ITEMS: u64 = 2000;

fn programs() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = ["std", "examples", "tests/programs", "bench"]
        .into_iter()
        .flat_map(|folder| walkdir::WalkDir::new(root.join(folder)).sort_by_file_name());
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "bide"));
    sources.filter_map(|path| std::fs::read_to_string(path).ok()).collect()
}

#[test]
fn every_program_settles_and_keeps_its_meaning() {
    let formatted = programs().iter().filter_map(|text| checked_format(text)).count();
    assert!(formatted > 100, "only {formatted} programs were found");
}

#[test]
fn disturbed_programs_settle_and_keep_their_meaning() {
    let files = programs().into_iter().filter_map(|text| parse(&text));
    let items: Vec<String> =
        files.flat_map(|file| file.tree.syntax().children()).map(|item| item.to_string()).collect();
    let parsed = (0..DISTURBED_ITEMS).filter(|&seed| {
        let mut rng = Rng::with_seed(seed);
        let item = parse(rng.choice(&items).unwrap()).unwrap();
        checked_format(&disturb(&item, &mut rng)).is_some()
    });
    let parsed = parsed.count() as u64;
    assert!(parsed > DISTURBED_ITEMS * 3 / 4, "only {parsed} disturbed items parsed");
}

/// The result need not mean the same, and now and then does not parse.
fn disturb(item: &Parse, rng: &mut Rng) -> String {
    let (rarity, longest_name) = (1 << rng.u32(1..8), 1 << rng.u32(0..7));
    let mut text = String::from(if rng.u8(..8) == 0 { "\u{feff}" } else { "" });
    let (mut open, mut previous) = (Vec::new(), Kind::Eof);
    for token in tokens(item) {
        let kind = token.kind();
        let is_in_string = open.contains(&Kind::FormatStart);
        if !is_in_string && !matches!(previous, Kind::Comment | Kind::DocComment) && rng.u32(..rarity) == 0 {
            let may_break = matches!(open.last(), Some(Kind::LParen | Kind::LBracket)) || may_break(previous, &token);
            let breaks = ["\n", "\n\n\n\t", " // a\n", "\n// b\n", " //! c\n", "// d\n\n  // e\n\n", "\n/// f\n"];
            // A doc comment before a separator is about nothing, until the separator moves in front of it.
            let count = breaks.len() - usize::from(matches!(kind, Kind::Comma | Kind::Semicolon | Kind::Whitespace));
            let choices = if may_break || rng.u8(..32) == 0 { &breaks[..count] } else { &[" ", "\t", "   "] };
            text.push_str(rng.choice(choices).unwrap());
        }
        match kind {
            Kind::Whitespace if previous == Kind::LBrace && rng.u32(..rarity) == 0 => text.push(' '),
            Kind::Ident if token.text() != "self" => {
                text.extend([token.text(), &"é".repeat(rng.usize(..longest_name))])
            }
            _ => text.push_str(token.text()),
        }
        if kind.closer().is_some() {
            open.push(kind);
        } else if kind.is_closer() {
            open.pop();
        }
        previous = kind;
    }
    if rng.u8(..4) == 0 { text.replace('\n', "\r\n") } else { text }
}

fn may_break(previous: Kind, token: &SyntaxToken) -> bool {
    use Kind::*;
    matches!(previous, LBrace | Comma | Semicolon | Eq | FatArrow | Colon | Dot | Arrow | Plus | AmpAmp | EqEq | Pipe)
        || matches!(token.kind(), RBrace | Dot | Else | Catch | Finally | Arrow)
        || (token.kind() == Whitespace && token.text().contains('\n'))
}
