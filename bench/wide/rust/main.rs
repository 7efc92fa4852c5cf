//! The peers of the programs in ../bide that do plain work: `wide PROGRAM SIZE REPEATS`.

mod algorithms;
mod ordered;

use std::collections::HashMap;
use std::env;
use std::fmt::Write;
use std::fs::File;
use std::io::{BufRead, BufReader};

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    let [program, size, repeats] = &args[..] else { panic!("usage: wide PROGRAM SIZE REPEATS") };
    let job = match program.as_str() {
        "sort_ints" => sort_ints,
        "sort_structs" => sort_structs,
        "strings" => strings,
        "maps" => maps,
        "lines" => lines,
        "interpreter" => interpreter,
        "matrix" => matrix,
        "sieve" => sieve,
        "bfs" => algorithms::bfs,
        "bst" => algorithms::bst,
        "caesar" => algorithms::caesar,
        "chains" => algorithms::chains,
        "dot" => algorithms::dot,
        "floats" => algorithms::floats,
        "life" => algorithms::life,
        "queens" => algorithms::queens,
        "table" => algorithms::table,
        "windows" => algorithms::windows,
        "bytecode" => algorithms::bytecode,
        "recovered" => algorithms::recovered,
        "shortest_paths" => ordered::shortest_paths,
        "order_book" => ordered::order_book,
        "range_scans" => ordered::range_scans,
        _ => panic!("{program} is not a program"),
    };
    let (size, repeats) = (size.parse().unwrap(), repeats.parse().unwrap());
    println!("{}", (1..=repeats).map(|seed| job(size, seed)).fold(0, mix));
}

fn mix(h: i64, x: i64) -> i64 {
    (h * 31 + x) & 0xFF_FFFF_FFFF
}

struct Random(i64);

impl Random {
    fn below(&mut self, limit: i64) -> i64 {
        self.0 = self.0 * 48271 % 2147483647;
        self.0 % limit
    }
}

fn sort_ints(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut numbers: Vec<i64> = (0..size).map(|_| random.below(1_000_000_000)).collect();
    numbers.sort();
    numbers.into_iter().fold(0, mix)
}

struct Person {
    id: i64,
    name: String,
    age: i64,
}

fn sort_structs(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut people: Vec<Person> = (0..size)
        .map(|id| Person { id, name: format!("person number {}", random.below(1_000_000)), age: random.below(90) })
        .collect();
    people.sort_by(|a, b| a.name.cmp(&b.name));
    people.sort_by_key(|person| person.age);
    people.iter().map(|person| person.id).fold(0, mix)
}

fn strings(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut text = String::new();
    for id in 0..size {
        let (item, order, count) = (random.below(5000), random.below(100_000), random.below(100));
        writeln!(text, "{id},item-{item}, a note about order {order} ,{count}").unwrap();
    }
    let mut h = 0;
    let mut names = Vec::new();
    for line in text.lines() {
        let fields: Vec<&str> = line.split(',').collect();
        h = mix(h, fields[3].parse::<i64>().unwrap() + fields[2].trim().len() as i64);
        names.push(fields[1].to_uppercase());
    }
    mix(h, names.join("; ").replace("ITEM", "#").len() as i64)
}

#[derive(PartialEq, Eq, Hash)]
struct Position {
    x: i64,
    y: i64,
}

#[derive(Default)]
struct Tile {
    visits: i64,
    gold: i64,
    last: i64,
}

fn maps(size: i64, seed: i64) -> i64 {
    let mut random = Random(seed);
    let mut tiles: HashMap<Position, Tile> = HashMap::new();
    let mut h = 0;
    for turn in 0..8 * size {
        let here = Position { x: random.below(size / 10), y: random.below(10) };
        if turn % 8 == 7 {
            if let Some(tile) = tiles.remove(&here) {
                h = mix(h, tile.gold);
            }
        } else if turn % 2 == 1 {
            if let Some(tile) = tiles.get(&here) {
                h = mix(h, tile.last);
            }
        } else {
            let tile = tiles.entry(here).or_default();
            tile.visits += 1;
            tile.gold += turn % 7;
            tile.last = turn;
        }
    }
    mix(h, tiles.iter().map(|(position, tile)| position.x * tile.visits).sum())
}

fn lines(size: i64, seed: i64) -> i64 {
    let folder = env::var("INPUTS").unwrap();
    let mut h = seed;
    for line in BufReader::new(File::open(format!("{folder}/{size}.log")).unwrap()).lines() {
        let line = line.unwrap();
        h = mix(h, if line.starts_with("ERROR") { 1000 } else { line.len() as i64 });
    }
    h
}

enum Expr {
    Number(i64),
    Variable(usize),
    Add(Box<Expr>, Box<Expr>),
    Multiply(Box<Expr>, Box<Expr>),
    IfEven(Box<Expr>, Box<Expr>, Box<Expr>),
    Let(Box<Expr>, Box<Expr>),
}

fn build(depth: i64, random: &mut Random) -> Expr {
    if depth == 0 {
        return match random.below(2) {
            0 => Expr::Number(random.below(100)),
            _ => Expr::Variable(random.below(2) as usize),
        };
    }
    let first = Box::new(build(depth - 1, random));
    let second = Box::new(build(depth - 1, random));
    match random.below(4) {
        0 => Expr::Add(first, second),
        1 => Expr::Multiply(first, second),
        2 => Expr::IfEven(first, second, Box::new(build(depth / 2, random))),
        _ => Expr::Let(first, second),
    }
}

fn evaluate(expr: &Expr, scope: &mut Vec<i64>) -> i64 {
    match expr {
        Expr::Number(n) => *n,
        Expr::Variable(back) => scope[scope.len() - 1 - back],
        Expr::Add(a, b) => (evaluate(a, scope) + evaluate(b, scope)) % 10007,
        Expr::Multiply(a, b) => evaluate(a, scope) * evaluate(b, scope) % 10007,
        Expr::IfEven(condition, yes, no) => {
            if evaluate(condition, scope) % 2 == 0 {
                evaluate(yes, scope)
            } else {
                evaluate(no, scope)
            }
        }
        Expr::Let(value, body) => {
            let bound = evaluate(value, scope);
            scope.push(bound);
            let result = evaluate(body, scope);
            scope.pop();
            result
        }
    }
}

fn interpreter(size: i64, seed: i64) -> i64 {
    let expr = build(size, &mut Random(seed));
    (0..100).map(|input| evaluate(&expr, &mut vec![seed, input])).fold(0, mix)
}

fn random_matrix(size: usize, random: &mut Random) -> Vec<Vec<f64>> {
    (0..size).map(|_| (0..size).map(|_| random.below(10) as f64).collect()).collect()
}

fn matrix(size: i64, seed: i64) -> i64 {
    let size = size as usize;
    let mut random = Random(seed);
    let a = random_matrix(size, &mut random);
    let b = random_matrix(size, &mut random);
    let mut product = vec![vec![0.0; size]; size];
    for i in 0..size {
        for k in 0..size {
            for j in 0..size {
                product[i][j] += a[i][k] * b[k][j];
            }
        }
    }
    product.iter().flatten().map(|&x| x as i64).fold(0, mix)
}

fn sieve(size: i64, seed: i64) -> i64 {
    let size = size as usize;
    let mut composite = vec![false; size];
    let mut h = seed;
    for n in 2..size {
        if composite[n] {
            continue;
        }
        h = mix(h, n as i64);
        for multiple in (n * n..size).step_by(n) {
            composite[multiple] = true;
        }
    }
    h
}
