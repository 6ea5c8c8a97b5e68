//! What the search has found in a table: places and counts, and never a value.

use std::{collections::BTreeMap, mem};

use bytes::Bytes;
use cassmask_model::row::{Cell, Row};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::path::{Segment, Site};
use crate::leaks::Kind;

const SAMPLE_ROWS: usize = 600;
const SAMPLE_BYTES: usize = 2 << 20;
/// The sample comes from at least this many places of the ring.
const SAMPLE_PARTS: usize = 4;

/// Past this many places, a new one is noted without its JSON keys.
const MAX_SITES: usize = 1000;
/// An object with more rare keys than this is taken to be keyed by data.
const MAX_RARE_KEYS: usize = 8;
/// A key is rare if it comes in no more than one of so many rows.
const ROWS_PER_RARE_KEY: u64 = 20;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct HitPlace {
    pub site: Site,
    pub kind: Kind,
    /// The job's number for the place that the original came from. None for what no rule saw.
    pub origin: Option<u32>,
    /// The index of the table's exception that allows the hit.
    pub exception: Option<usize>,
    /// So many steps lead to a text with JSON in it, which a transform's path does not enter.
    pub quoted_at: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub count: u64,
    /// The token of one row that has such a value.
    pub token: i64,
}

impl Seen {
    /// The lowest token is kept, so that the result does not depend on the workers' timing.
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.token = self.token.min(other.token);
    }
}

/// A copy keeps this in the checkpoint of each split, but for the sample.
#[derive(Default, Serialize, Deserialize)]
pub struct Found {
    pub rows: u64,
    pub values_searched: u64,
    /// The values that the ruleset passes on purpose.
    pub values_passed: u64,
    #[serde(serialize_with = "to_pairs", deserialize_with = "from_pairs")]
    pub hits: BTreeMap<HitPlace, Seen>,
    /// The paths with neither a mask nor a place under `keep`.
    #[serde(serialize_with = "to_pairs", deserialize_with = "from_pairs")]
    pub undecided: BTreeMap<Site, Seen>,
    /// The first rows of the first splits, by which kept columns are judged.
    #[serde(skip)]
    pub sample: Vec<Row>,
    #[serde(skip)]
    sample_bytes: usize,
}

/// JSON has no map whose keys are structs.
fn to_pairs<P: Serialize, S: Serializer>(
    places: &BTreeMap<P, Seen>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(places)
}

fn from_pairs<'de, P: Deserialize<'de> + Ord, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<P, Seen>, D::Error> {
    let pairs = Vec::<(P, Seen)>::deserialize(deserializer)?;
    Ok(pairs.into_iter().collect())
}

impl Found {
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.values_searched += other.values_searched;
        self.values_passed += other.values_passed;
        if self.sample.len() < SAMPLE_ROWS && self.sample_bytes < SAMPLE_BYTES {
            self.sample.extend(other.sample);
            self.sample_bytes += other.sample_bytes;
        }

        for (place, seen) in other.hits {
            self.add_hit(place, seen);
        }
        for (site, seen) in other.undecided {
            self.add_undecided(site, seen);
        }
    }

    pub(super) fn add_to_sample(&mut self, row: &Row) {
        let is_full = self.sample.len() >= SAMPLE_ROWS / SAMPLE_PARTS
            || self.sample_bytes >= SAMPLE_BYTES / SAMPLE_PARTS;
        if is_full {
            return;
        }

        // The row's own bytes would keep the whole page in memory.
        let mut row = row.clone();
        for cell in &mut row.cells {
            self.sample_bytes += cell.size();
            if let Cell::Whole(bytes, _) = cell {
                *bytes = bytes.to_vec().into();
            }
            for element in cell.elements_mut() {
                element.key = Bytes::copy_from_slice(&element.key);
                element.value = Bytes::copy_from_slice(&element.value);
            }
        }
        self.sample.push(row);
    }

    pub(super) fn add_hit(&mut self, mut place: HitPlace, seen: Seen) {
        if self.hits.len() >= MAX_SITES && !self.hits.contains_key(&place) {
            hide_keys(&mut place.site);
        }
        add(&mut self.hits, place, seen);
    }

    pub(super) fn add_undecided(&mut self, mut site: Site, seen: Seen) {
        if self.undecided.len() >= MAX_SITES && !self.undecided.contains_key(&site) {
            hide_keys(&mut site);
        }
        add(&mut self.undecided, site, seen);
    }

    /// Keys that are data, like user names, seldom come again. Such keys become `*`, so that no message shows them.
    pub fn hide_rare_keys(&mut self) {
        hide_rare_keys(&mut self.hits, self.rows, |place| &mut place.site);
        hide_rare_keys(&mut self.undecided, self.rows, |site| site);
    }
}

fn add<P: Ord>(places: &mut BTreeMap<P, Seen>, place: P, seen: Seen) {
    places
        .entry(place)
        .and_modify(|known| known.merge(seen))
        .or_insert(seen);
}

fn hide_keys(site: &mut Site) {
    for segment in &mut site.path {
        if matches!(segment, Segment::Key(_)) {
            *segment = Segment::Any;
        }
    }
}

fn hide_rare_keys<P: Ord>(
    places: &mut BTreeMap<P, Seen>,
    rows: u64,
    site_of: fn(&mut P) -> &mut Site,
) {
    let mut entries: Vec<(P, Seen)> = mem::take(places).into_iter().collect();
    let depths = entries
        .iter_mut()
        .map(|(place, _)| site_of(place).path.len());
    let deepest = depths.max().unwrap_or(0);

    for depth in 0..deepest {
        let mut counts = BTreeMap::<_, BTreeMap<Segment, u64>>::new();
        for (place, seen) in &mut entries {
            let site = site_of(place);
            if let Some(key @ Segment::Key(_)) = site.path.get(depth) {
                let keys = counts.entry(parent(site, depth)).or_default();
                *keys.entry(key.clone()).or_default() += seen.count;
            }
        }

        for keys in counts.values_mut() {
            keys.retain(|_, count| *count <= 1 + rows / ROWS_PER_RARE_KEY);
        }
        // One row does not show whether a key comes again.
        counts.retain(|_, rare_keys| rows > 1 && rare_keys.len() > MAX_RARE_KEYS);

        for (place, _) in &mut entries {
            let site = site_of(place);
            if let Some(key) = site.path.get(depth)
                && let Some(rare_keys) = counts.get(&parent(site, depth))
                && rare_keys.contains_key(key)
            {
                site.path[depth] = Segment::Any;
            }
        }
    }

    for (place, seen) in entries {
        add(places, place, seen);
    }
}

fn parent(site: &Site, depth: usize) -> (usize, Vec<Segment>) {
    (site.column, site.path[..depth].to_vec())
}
