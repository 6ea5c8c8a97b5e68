//! The names that the mask `name` knows and gives, sorted into pools by script and sort.
//!
//! They are frozen, since a word's stand-in is drawn by its position in a pool.

mod script;
mod sources;

use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

pub use script::{Script, fold};

pub static PEOPLE: LazyLock<People> = LazyLock::new(People::gather);

/// A smaller pool would say too much about the original, so its names count as surnames.
const LEAST_SHARED_POOL: usize = 5;

/// Han and Hangul names are sorted character by character, and all others word by word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Female,
    Male,
    /// A given name whose list does not tell the sex.
    Given,
    Family,
    /// In use both as a given name and as a surname; in Han, in Chinese and in Japanese surnames.
    Shared,
    /// The form of a Russian or Greek surname that women bear.
    FemaleFamily,
    MalePatronymic,
    FemalePatronymic,
    JapaneseFamilyStart,
    JapaneseFamilyEnd,
    JapaneseGiven,
    TraditionalFamily,
    TraditionalGiven,
}

#[derive(Debug)]
pub struct Name {
    pub spelling: String,
    /// What a Latin name is without its accents.
    pub ascii: Option<String>,
}

/// Where a known name stands.
#[derive(Clone, Copy)]
pub struct Place {
    pub sort: Sort,
    pub index: usize,
}

pub struct People {
    pools: BTreeMap<(Script, Sort), Vec<Name>>,
    /// By folded spelling.
    places: HashMap<String, Place>,
}

/// A name as the first list spells it, and the sorts of all the lists that have it.
struct Listed {
    script: Script,
    spelling: String,
    sorts: Vec<Sort>,
}

impl People {
    fn gather() -> Self {
        let mut listed: BTreeMap<String, Listed> = BTreeMap::new();
        for (sort, spelling) in sources::all() {
            let Some(script) = Script::of_word(&spelling) else {
                continue;
            };
            let entry = listed.entry(fold(&spelling, script)).or_insert(Listed {
                script,
                spelling,
                sorts: Vec::new(),
            });
            entry.sorts.push(sort);
        }

        let mut shared_counts: BTreeMap<Script, usize> = BTreeMap::new();
        for name in listed.values().filter(|name| name.sort() == Sort::Shared) {
            *shared_counts.entry(name.script).or_default() += 1;
        }

        let mut pools: BTreeMap<(Script, Sort), Vec<Name>> = BTreeMap::new();
        let mut places = HashMap::new();
        for (folded, name) in listed {
            let mut sort = name.sort();
            if sort == Sort::Shared && shared_counts[&name.script] < LEAST_SHARED_POOL {
                sort = Sort::Family;
            }

            let pool = pools.entry((name.script, sort)).or_default();
            let index = pool.len();
            places.insert(folded, Place { sort, index });

            let is_latin = name.script == Script::Latin;
            pool.push(Name {
                ascii: is_latin.then(|| deunicode::deunicode(&name.spelling)),
                spelling: name.spelling,
            });
        }
        Self { pools, places }
    }

    pub fn place(&self, folded: &str) -> Option<Place> {
        self.places.get(folded).copied()
    }

    #[cfg(test)]
    pub fn pools(&self) -> impl Iterator<Item = (Script, Sort, &[Name])> {
        let pools = self.pools.iter();
        pools.map(|(&(script, sort), names)| (script, sort, names.as_slice()))
    }

    pub fn pool(&self, script: Script, sort: Sort) -> &[Name] {
        self.pools.get(&(script, sort)).map_or(&[], Vec::as_slice)
    }
}

impl Listed {
    fn sort(&self) -> Sort {
        let is_in = |sort| self.sorts.contains(&sort);

        let is_shared = match self.script {
            Script::Han => is_in(Sort::JapaneseFamilyStart) || is_in(Sort::JapaneseFamilyEnd),
            Script::Hangul => false,
            _ => is_in(Sort::Female) || is_in(Sort::Male) || is_in(Sort::Given),
        };
        if is_shared && is_in(Sort::Family) {
            Sort::Shared
        } else if is_in(Sort::Female) && is_in(Sort::Male) {
            Sort::Given
        } else {
            self.sorts[0]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pools_are_as_released() {
        let mut described = String::new();
        for (script, sort, names) in PEOPLE.pools() {
            let mut hasher = blake3::Hasher::new();
            for name in names {
                let ascii = name.ascii.as_deref().unwrap_or_default();
                hasher.update(format!("{} {ascii}\n", name.spelling).as_bytes());
            }

            let hash = hasher.finalize().to_hex();
            described += &format!("{script:?} {sort:?} {} {}\n", names.len(), &hash[..16]);
            assert!(names.len() >= LEAST_SHARED_POOL, "{described}");
        }
        assert_eq!(described, include_str!("released.txt"));
    }
}
