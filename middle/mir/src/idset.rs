//! A set of ids for data-flow facts.
//!
//! It stores only the 64-bit words that are not empty, so a long function with few live values stays linear.

use std::marker::PhantomData;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

#[derive(Clone, PartialEq, Eq)]
pub struct IdSet<T> {
    /// Sorted by index; no word is zero.
    words: SmallVec<[(u32, u64); 2]>,
    of: PhantomData<T>,
}

impl<T> Default for IdSet<T> {
    fn default() -> Self {
        IdSet { words: SmallVec::new(), of: PhantomData }
    }
}

impl<T: EntityRef> IdSet<T> {
    fn find(&self, id: T) -> (Result<usize, usize>, u32, u64) {
        let index = (id.index() / 64) as u32;
        (self.words.binary_search_by_key(&index, |word| word.0), index, 1 << (id.index() % 64))
    }

    pub fn contains(&self, id: T) -> bool {
        matches!(self.find(id), (Ok(at), _, bit) if self.words[at].1 & bit != 0)
    }

    /// Says whether `id` is new.
    pub fn insert(&mut self, id: T) -> bool {
        match self.find(id) {
            (Ok(at), _, bit) => {
                let new = self.words[at].1 & bit == 0;
                self.words[at].1 |= bit;
                new
            }
            (Err(at), index, bit) => {
                self.words.insert(at, (index, bit));
                true
            }
        }
    }

    pub fn remove(&mut self, id: T) {
        if let (Ok(at), _, bit) = self.find(id) {
            self.words[at].1 &= !bit;
            if self.words[at].1 == 0 {
                self.words.remove(at);
            }
        }
    }

    /// Says whether anything was added.
    pub fn union(&mut self, other: &Self) -> bool {
        if self.words.is_empty() {
            self.words.clone_from(&other.words);
            return !other.is_empty();
        }
        let (mut at, mut grew) = (0, false);
        for &(index, bits) in &other.words {
            while self.words.get(at).is_some_and(|word| word.0 < index) {
                at += 1;
            }
            match self.words.get_mut(at) {
                Some(word) if word.0 == index => {
                    grew |= bits & !word.1 != 0;
                    word.1 |= bits;
                }
                _ => {
                    self.words.insert(at, (index, bits));
                    grew = true;
                }
            }
        }
        grew
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let common = |&(index, bits): &(u32, u64)| {
            let at = other.words.binary_search_by_key(&index, |word| word.0).ok()?;
            Some((index, bits & other.words[at].1)).filter(|word| word.1 != 0)
        };
        IdSet { words: self.words.iter().filter_map(common).collect(), of: PhantomData }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.words.iter().flat_map(|&(index, bits)| {
            let rest = std::iter::successors(Some(bits), |&bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            rest.map(move |bits| T::new(index as usize * 64 + bits.trailing_zeros() as usize))
        })
    }
}

impl<T: EntityRef> FromIterator<T> for IdSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut set = IdSet::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}
