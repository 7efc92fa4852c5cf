//! Prints `unicode.c`, from the Unicode data that Rust's `char` answers with:
//!
//!     rustc -O --edition 2024 --out-dir target runtime-c/generate_unicode.rs
//!     target/generate_unicode > runtime-c/unicode.c

fn main() {
    let (major, minor, _) = char::UNICODE_VERSION;
    println!("// Data of the Unicode Character Database {major}.{minor} (Unicode, Inc.), from generate_unicode.rs.");
    println!("//");
    println!("// A property lists the codes at which it starts and stops holding, in turn.");
    println!("// A row of `runs` is a first code, the distance to the last, a step, and what to add.");
    println!("// A row of `longer` is a code and the two or three that it becomes.");
    property("alphabetic", char::is_alphabetic);
    property("numeric", char::is_numeric);
    property("lowercase", char::is_lowercase);
    property("uppercase", char::is_uppercase);
    property("printable", |c| c.escape_debug().len() == 1);
    // These two show only in whether a sigma after them counts as ending a word.
    property("cased", |c| ends_word(&format!("{c}")));
    property("case_ignorable", |c| ends_word(&format!("a{c}")) && !ends_word(&format!("{c}")));
    mapping("upper", |c| c.to_uppercase().collect());
    mapping("lower", |c| c.to_lowercase().collect());
}

fn ends_word(before: &str) -> bool {
    format!("{before}Σ").to_lowercase().ends_with('ς')
}

fn property(name: &str, holds: fn(char) -> bool) {
    let mut edges = Vec::new();
    for code in 0..=char::MAX as u32 {
        if char::from_u32(code).is_some_and(holds) != (edges.len() % 2 == 1) {
            edges.push(code as i32);
        }
    }
    table(name, &edges);
}

fn mapping(name: &str, convert: fn(char) -> Vec<char>) {
    let mut runs: Vec<[i32; 4]> = Vec::new();
    let mut longer = Vec::new();
    for c in char::MIN..=char::MAX {
        let (code, to) = (c as i32, convert(c));
        if to.len() > 1 {
            longer.extend([code, to[0] as i32, to[1] as i32, to.get(2).map_or(0, |&third| third as i32)]);
        } else if to[0] != c {
            add_to_runs(&mut runs, code, to[0] as i32 - code);
        }
    }
    table(&format!("{name}_runs"), runs.as_flattened());
    table(&format!("{name}_longer"), &longer);
}

fn add_to_runs(runs: &mut Vec<[i32; 4]>, code: i32, change: i32) {
    if let Some([first, distance, step, add]) = runs.last_mut() {
        let gap = code - *first - *distance;
        if *add == change && (*distance == 0 || gap == *step) {
            (*distance, *step) = (code - *first, gap);
            return;
        }
    }
    runs.push([code, 0, 1, change]);
}

fn table(name: &str, numbers: &[i32]) {
    println!("\nstatic const int32_t unicode_{name}[] = {{");
    let mut line = String::new();
    for number in numbers {
        if line.len() > 108 {
            println!("    {}", std::mem::take(&mut line));
        }
        line += &format!("{number},");
    }
    println!("    {line}\n}};");
}
