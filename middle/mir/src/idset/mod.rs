//! A set of ids for data-flow facts.
//!
//! An analysis keeps a set for each block, so it takes quadratic time and memory unless each is cheap to copy. A small
//! set lists its 64-bit words that are not empty. A large one is a tree that shares most of its nodes with its copies.

mod tree;

use std::marker::PhantomData;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use tree::Tree;

/// A set of more words than this becomes a tree. Copying a longer list would cost more than changing a shared tree.
const LONGEST_LIST: usize = 32;

#[derive(Clone)]
pub struct IdSet<T> {
    words: Words,
    of: PhantomData<T>,
}

#[derive(Clone)]
enum Words {
    List(List),
    Tree(Tree),
}

/// Sorted by index; no word is zero.
type List = SmallVec<[Word; 2]>;

/// The members among the 64 ids from `64 * index` on.
#[derive(Clone, Copy, PartialEq)]
struct Word {
    index: u32,
    bits: u64,
}

impl Word {
    fn of(id: impl EntityRef) -> Word {
        Word { index: (id.index() / 64) as u32, bits: 1 << (id.index() % 64) }
    }
}

fn find(list: &List, index: u32) -> Result<usize, usize> {
    list.binary_search_by_key(&index, |word| word.index)
}

impl<T> Default for IdSet<T> {
    fn default() -> Self {
        IdSet { words: Words::List(List::new()), of: PhantomData }
    }
}

impl<T: EntityRef> IdSet<T> {
    pub fn contains(&self, id: T) -> bool {
        let word = Word::of(id);
        self.bits_at(word.index) & word.bits != 0
    }

    /// Says whether `id` is new.
    pub fn insert(&mut self, id: T) -> bool {
        let word = Word::of(id);
        match &mut self.words {
            Words::Tree(tree) => tree.update(word.index, |bits| bits | word.bits),
            Words::List(list) => match find(list, word.index) {
                Ok(at) => {
                    let is_new = list[at].bits & word.bits == 0;
                    list[at].bits |= word.bits;
                    is_new
                }
                Err(at) => {
                    list.insert(at, word);
                    self.become_tree_if_long();
                    true
                }
            },
        }
    }

    pub fn remove(&mut self, id: T) {
        let word = Word::of(id);
        match &mut self.words {
            Words::Tree(tree) => _ = tree.update(word.index, |bits| bits & !word.bits),
            Words::List(list) => {
                let Ok(at) = find(list, word.index) else { return };
                list[at].bits &= !word.bits;
                if list[at].bits == 0 {
                    list.remove(at);
                }
            }
        }
    }

    /// Says whether anything was added.
    pub fn union(&mut self, other: &Self) -> bool {
        if self.is_empty() {
            self.words = other.words.clone();
            return !other.is_empty();
        }
        match (&mut self.words, &other.words) {
            (Words::List(list), Words::List(more)) => {
                let grew = merge(list, more);
                self.become_tree_if_long();
                grew
            }
            (Words::Tree(tree), Words::List(more)) => tree.add_words(more),
            (Words::Tree(tree), Words::Tree(more)) => {
                let before = tree.len();
                *tree = tree.union(more);
                tree.len() > before
            }
            (Words::List(_), Words::Tree(_)) => {
                let few = std::mem::replace(self, other.clone());
                self.union(&few);
                self.len() > few.len()
            }
        }
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let common = |list: &List, set: &Self| {
            let words = list.iter().map(|&Word { index, bits }| Word { index, bits: bits & set.bits_at(index) });
            Words::List(words.filter(|word| word.bits != 0).collect())
        };
        let words = match (&self.words, &other.words) {
            (Words::List(list), _) => common(list, other),
            (_, Words::List(list)) => common(list, self),
            (Words::Tree(one), Words::Tree(another)) => Words::Tree(one.intersection(another)),
        };
        IdSet { words, of: PhantomData }
    }

    pub fn len(&self) -> usize {
        match &self.words {
            Words::List(list) => list.iter().map(|word| word.bits.count_ones() as usize).sum(),
            Words::Tree(tree) => tree.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.words {
            Words::List(list) => list.is_empty(),
            Words::Tree(tree) => tree.len() == 0,
        }
    }

    /// In increasing order.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        let (listed, gathered) = match &self.words {
            Words::List(list) => (&list[..], Vec::new()),
            Words::Tree(tree) => (&[][..], tree.words()),
        };
        listed.iter().copied().chain(gathered).flat_map(|Word { index, bits }| {
            let rest = std::iter::successors(Some(bits), |&bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            rest.map(move |bits| T::new(index as usize * 64 + bits.trailing_zeros() as usize))
        })
    }

    fn bits_at(&self, index: u32) -> u64 {
        match &self.words {
            Words::List(list) => find(list, index).map_or(0, |at| list[at].bits),
            Words::Tree(tree) => tree.bits_at(index),
        }
    }

    fn become_tree_if_long(&mut self) {
        if let Words::List(list) = &self.words
            && list.len() > LONGEST_LIST
        {
            let mut tree = Tree::default();
            tree.add_words(list);
            self.words = Words::Tree(tree);
        }
    }
}

/// Adds the members of `more` to `list`, and says whether any was new.
fn merge(list: &mut List, more: &List) -> bool {
    let (mut at, mut grew) = (0, false);
    for &added in more {
        while list.get(at).is_some_and(|word| word.index < added.index) {
            at += 1;
        }
        match list.get_mut(at) {
            Some(word) if word.index == added.index => {
                grew |= added.bits & !word.bits != 0;
                word.bits |= added.bits;
            }
            _ => {
                list.insert(at, added);
                grew = true;
            }
        }
    }
    grew
}

impl<T: EntityRef> PartialEq for IdSet<T> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.words, &other.words) {
            (Words::List(one), Words::List(another)) => one == another,
            _ => self.len() == other.len() && self.intersection(other).len() == self.len(),
        }
    }
}

impl<T: EntityRef> Eq for IdSet<T> {}

impl<T: EntityRef> FromIterator<T> for IdSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut set = IdSet::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}
