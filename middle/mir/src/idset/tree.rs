//! A persistent bit set: a radix tree whose nodes are shared between copies, and copied when they are written.
//!
//! A union or an intersection skips the nodes that its operands share, and reuses an operand's node wherever it can.
//! So the sets of neighbouring blocks, which differ in a few members, cost only as much as their difference.

use std::sync::Arc;

use super::Word;

/// A node has `2.pow(DIGIT_BITS)` words or children. A wider one is slower to copy, and a narrower one slower to walk.
const DIGIT_BITS: u32 = 4;
const WIDTH: usize = 1 << DIGIT_BITS;

#[derive(Clone, Default)]
pub(super) struct Tree {
    root: Link,
    /// How many levels of branches lie above the leaves.
    height: u32,
}

/// `None` stands for a subtree with no members.
type Link = Option<Arc<Node>>;

#[derive(Clone)]
struct Node {
    /// How many members lie in or under it.
    len: u32,
    contents: Contents,
}

#[derive(Clone)]
enum Contents {
    Leaf([u64; WIDTH]),
    Branch([Link; WIDTH]),
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Union,
    Intersection,
}

impl Tree {
    pub fn len(&self) -> usize {
        len(&self.root) as usize
    }

    pub fn bits_at(&self, index: u32) -> u64 {
        let (mut link, mut height) = (&self.root, self.height);
        while let Some(node) = link.as_ref().filter(|_| self.has_room_for(index)) {
            match &node.contents {
                Contents::Leaf(words) => return words[digit(index, 0)],
                Contents::Branch(children) => (link, height) = (&children[digit(index, height)], height - 1),
            }
        }
        0
    }

    /// Changes one word, and says whether that made a difference. If it did not, no node is copied.
    pub fn update(&mut self, index: u32, change: impl FnOnce(u64) -> u64) -> bool {
        let old = self.bits_at(index);
        let new = change(old);
        if new != old {
            while !self.has_room_for(index) {
                self.add_level();
            }
            let added = new.count_ones() as i32 - old.count_ones() as i32;
            write(&mut self.root, self.height, Word { index, bits: new }, added);
        }
        new != old
    }

    /// Says whether any member was new.
    pub fn add_words(&mut self, words: &[Word]) -> bool {
        words.iter().fold(false, |grew, word| grew | self.update(word.index, |bits| bits | word.bits))
    }

    pub fn union(&self, other: &Tree) -> Tree {
        self.combined(other, Operation::Union)
    }

    pub fn intersection(&self, other: &Tree) -> Tree {
        self.combined(other, Operation::Intersection)
    }

    /// The words that are not zero, in order.
    pub fn words(&self) -> Vec<Word> {
        let mut words = Vec::new();
        gather(&self.root, 0, &mut words);
        words
    }

    fn combined(&self, other: &Tree, operation: Operation) -> Tree {
        let height = self.height.max(other.height);
        let [one, another] = [self, other].map(|tree| {
            let mut tree = tree.clone();
            (tree.height..height).for_each(|_| tree.add_level());
            tree.root
        });
        Tree { root: combine(&one, &another, operation).into_link(&one, &another), height }
    }

    fn has_room_for(&self, index: u32) -> bool {
        u64::from(index) >> (DIGIT_BITS * (self.height + 1)) == 0
    }

    fn add_level(&mut self) {
        self.height += 1;
        self.root = self.root.take().map(|root| {
            let (len, mut children) = (root.len, <[Link; WIDTH]>::default());
            children[0] = Some(root);
            Arc::new(Node { len, contents: Contents::Branch(children) })
        });
    }
}

fn len(link: &Link) -> u32 {
    link.as_ref().map_or(0, |node| node.len)
}

/// Which part of a node at this height holds the word with this index.
fn digit(index: u32, height: u32) -> usize {
    (index >> (DIGIT_BITS * height)) as usize % WIDTH
}

/// Stores a word that has `added` more members than the one that it replaces.
fn write(link: &mut Link, height: u32, word: Word, added: i32) {
    let empty = || if height == 0 { Contents::Leaf([0; WIDTH]) } else { Contents::Branch(Default::default()) };
    let node = Arc::make_mut(link.get_or_insert_with(|| Arc::new(Node { len: 0, contents: empty() })));
    match &mut node.contents {
        Contents::Leaf(words) => words[digit(word.index, 0)] = word.bits,
        Contents::Branch(children) => write(&mut children[digit(word.index, height)], height - 1, word, added),
    }
    node.len = node.len.strict_add_signed(added);
    if node.len == 0 {
        *link = None;
    }
}

/// The result of an operation on two subtrees. Naming an operand, rather than copying its link, spares an atomic count.
enum Combined {
    /// The two have the same members.
    Either,
    First,
    Second,
    New(Link),
}

impl Combined {
    fn into_link(self, first: &Link, second: &Link) -> Link {
        match self {
            Combined::First => first.clone(),
            // The second is usually the newer fact, and so is the one that later sets will share nodes with.
            Combined::Either | Combined::Second => second.clone(),
            Combined::New(link) => link,
        }
    }

    /// Names the operand that the result equals, or else makes a node for it.
    fn choose(is_first: bool, is_second: bool, make: impl FnOnce() -> Node) -> Combined {
        match (is_first, is_second) {
            (true, true) => Combined::Either,
            (true, false) => Combined::First,
            (false, true) => Combined::Second,
            (false, false) => Combined::New(Some(make()).filter(|node| node.len > 0).map(Arc::new)),
        }
    }
}

/// The two subtrees have the same height.
fn combine(first: &Link, second: &Link, operation: Operation) -> Combined {
    let is_union = operation == Operation::Union;
    let (one, another) = match (first, second) {
        (Some(one), Some(another)) if !Arc::ptr_eq(one, another) => (one, another),
        (Some(_), Some(_)) | (None, None) => return Combined::Either,
        _ => return if first.is_some() == is_union { Combined::First } else { Combined::Second },
    };
    match (&one.contents, &another.contents) {
        (Contents::Leaf(one), Contents::Leaf(another)) => {
            let words: [u64; WIDTH] =
                std::array::from_fn(|at| if is_union { one[at] | another[at] } else { one[at] & another[at] });
            Combined::choose(words == *one, words == *another, || Node {
                len: words.iter().map(|word| word.count_ones()).sum(),
                contents: Contents::Leaf(words),
            })
        }
        (Contents::Branch(one), Contents::Branch(another)) => {
            let parts: [Combined; WIDTH] = std::array::from_fn(|at| combine(&one[at], &another[at], operation));
            let is_first = parts.iter().all(|part| matches!(part, Combined::Either | Combined::First));
            let is_second = parts.iter().all(|part| matches!(part, Combined::Either | Combined::Second));
            Combined::choose(is_first, is_second, || {
                let mut children = <[Link; WIDTH]>::default();
                for (at, part) in parts.into_iter().enumerate() {
                    children[at] = part.into_link(&one[at], &another[at]);
                }
                Node { len: children.iter().map(len).sum(), contents: Contents::Branch(children) }
            })
        }
        _ => unreachable!("all leaves are at the same depth"),
    }
}

/// `prefix` holds the digits that lead to this subtree.
fn gather(link: &Link, prefix: u32, into: &mut Vec<Word>) {
    let indices = prefix << DIGIT_BITS..;
    match link.as_ref().map(|node| &node.contents) {
        None => {}
        Some(Contents::Leaf(words)) => {
            into.extend(indices.zip(words).map(|(index, &bits)| Word { index, bits }).filter(|word| word.bits != 0))
        }
        Some(Contents::Branch(children)) => indices.zip(children).for_each(|(index, child)| gather(child, index, into)),
    }
}
