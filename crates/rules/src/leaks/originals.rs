//! The lookup of gathered originals.

use super::{census::Census, key::KeyedHash, original::Original, outline::Outline};

pub trait Originals: Send + Sync {
    /// The outline of every record that `get` can give.
    fn outline(&self) -> &Outline;

    /// The record with this hash. `Census::choose` decides among several.
    fn get(&self, hash: KeyedHash) -> Option<Original>;
}

/// Originals that are few enough to keep in memory. The default has none.
#[derive(Default)]
pub struct OriginalSet {
    sorted: Vec<Original>,
    outline: Outline,
    census: Census,
}

impl OriginalSet {
    pub fn new(mut records: Vec<Original>) -> Self {
        records.sort_unstable();
        records.dedup_by(|later, earlier| later.repeats(earlier));

        let mut set = Self::default();
        for record in &records {
            set.outline.add(record);
            set.census.add(record);
        }
        set.sorted = records;
        set
    }

    pub fn census(&self) -> &Census {
        &self.census
    }
}

impl Originals for OriginalSet {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn get(&self, hash: KeyedHash) -> Option<Original> {
        let first = self.sorted.partition_point(|record| record.hash < hash);
        let records = self.sorted[first..].iter();
        let equal = records.take_while(|record| record.hash == hash);
        self.census.choose(equal.cloned())
    }
}
