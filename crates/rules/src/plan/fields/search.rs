//! Looks for originals in all that passes through a row's masking unchanged.

use std::{borrow::Cow, mem, sync::Arc};

use cassmask_model::{
    cql::Value,
    row::{Layout, Row},
};

use memchr::memmem;

use super::{
    found::{Found, HitPlace, Seen},
    lines::{Fate, TableFields, Uses},
    path::{Segment, Site},
    walk::{Leaf, Subject, Walker},
};
use crate::leaks::{
    Hint, Hit, Originals, PASSED, SearchKey, Searcher, json_digits, looks_like_data,
};

#[derive(Clone)]
pub struct SearchSettings {
    pub key: SearchKey,
    pub originals: Arc<dyn Originals>,
    /// A hit that `allow` does not name stops the run.
    pub refuses_hits: bool,
    pub refuses_undecided: bool,
    /// The table was masked by an earlier run, so what masks have made cannot be told from the rest of a text.
    pub is_masked_already: bool,
}

pub struct RowSearcher {
    fields: Arc<TableFields>,
    layout: Layout,
    walker: Walker,
    finder: Finder,
}

/// What one row has shown so far.
struct Finder {
    settings: SearchSettings,
    searcher: Searcher,
    /// A buffer that is reused.
    hits: Vec<Hit>,
    candidates: Vec<Candidate>,
    undecided: Vec<Site>,
}

struct Candidate {
    place: HitPlace,
    /// In lower case. It is there if a mask may have made the text, which is then a hit only if the original row has it too.
    text: Option<Vec<u8>>,
}

impl RowSearcher {
    pub fn new(fields: Arc<TableFields>, settings: SearchSettings) -> Self {
        Self {
            layout: Layout::of(&fields.schema),
            fields,
            walker: Walker::default(),
            finder: Finder {
                searcher: Searcher::new(&settings.key),
                settings,
                hits: Vec::new(),
                candidates: Vec::new(),
                undecided: Vec::new(),
            },
        }
    }

    /// Counts a row that the ruleset passes whole, and on purpose.
    pub fn pass(&self, row: &Row, found: &mut Found) {
        let columns = &self.fields.columns;
        for position in self.layout.key_and_own(row) {
            if !columns[position].rules.is_empty() && row.cells[position].size() > 0 {
                found.values_passed += 1;
            }
        }
    }

    /// Returns whether the masked row may be written.
    pub fn search(
        &mut self,
        original: &Row,
        masked: &Row,
        uses: Uses<'_>,
        found: &mut Found,
    ) -> bool {
        found.rows += 1;
        found.add_to_sample(original);
        for position in self.layout.key_and_own(masked) {
            self.search_cell(position, original, masked, uses, found);
        }
        if self.finder.candidates.is_empty() && self.finder.undecided.is_empty() {
            return true;
        }

        self.forget_made_up_hits(original, uses);
        let settings = &self.finder.settings;
        let is_leak = |candidate: &Candidate| candidate.place.exception.is_none();
        let is_refused = (settings.refuses_hits && self.finder.candidates.iter().any(is_leak))
            || (settings.refuses_undecided && !self.finder.undecided.is_empty());

        // The token has to find the row after the run, which leaves a refused row as it is.
        let row = if is_refused { original } else { masked };
        let token = self.layout.token(row);
        for candidate in self.finder.candidates.drain(..) {
            found.add_hit(candidate.place, Seen { count: 1, token });
        }
        for site in self.finder.undecided.drain(..) {
            found.add_undecided(site, Seen { count: 1, token });
        }
        !is_refused
    }

    fn search_cell(
        &mut self,
        position: usize,
        original: &Row,
        masked: &Row,
        uses: Uses<'_>,
        found: &mut Found,
    ) {
        let Self {
            fields,
            walker,
            finder,
            ..
        } = self;
        let column = &fields.columns[position];
        let cell = &masked.cells[position];
        if column.is_passed(uses) {
            if cell.size() > 0 {
                found.values_passed += 1;
            }
            return;
        }
        if !column.is_searchable {
            return;
        }

        let has_rules = !column.rules.is_empty();
        let subject = Subject {
            cell,
            ty: &fields.schema.columns[position].ty,
            column,
            uses,
            is_masked: has_rules,
        };
        if let Some(text) = subject.plain_text() {
            if column.sole_replacer(uses).is_some() {
                return;
            }
            let is_kept_whole = !has_rules && column.lines.iter().all(|line| line.path.is_empty());
            if is_kept_whole && uses.exempt.is_empty() && finder.is_clean(column.hint, text) {
                found.values_searched += 1;
                return;
            }
        }

        walker.walk(subject, &mut |leaf| {
            match leaf.fate {
                Fate::Replaced(_) => return,
                Fate::Edited(_) if finder.settings.is_masked_already => return,
                Fate::Passed => return found.values_passed += 1,
                Fate::Undecided if !column.moves_members => finder.add_undecided(position, leaf),
                Fate::Edited(_) | Fate::Kept | Fate::Undecided => {}
            }
            found.values_searched += 1;
            finder.search(fields, position, leaf, has_rules);
        });

        if column.moves_members {
            let subject = Subject {
                cell: &original.cells[position],
                is_masked: false,
                ..subject
            };
            walker.walk(subject, &mut |leaf| {
                if matches!(leaf.fate, Fate::Undecided) {
                    finder.add_undecided(position, leaf);
                }
            });
        }
    }

    /// A fake that happens to equal an original of another row is no leak.
    fn forget_made_up_hits(&mut self, original: &Row, uses: Uses<'_>) {
        let candidates = &mut self.finder.candidates;
        if candidates.iter().all(|candidate| candidate.text.is_none()) {
            return;
        }

        // A text counts both as it is stored, and without the escapes of the JSON that it may be.
        let mut texts = Vec::new();
        for (position, cell) in original.cells.iter().enumerate() {
            texts.extend(cell.whole().map(lower_case));
            let subject = Subject {
                cell,
                ty: &self.fields.schema.columns[position].ty,
                column: &self.fields.columns[position],
                uses,
                is_masked: false,
            };
            self.walker.walk(subject, &mut |leaf| {
                texts.push(lower_case(&bytes_of(leaf.value)));
            });
        }

        candidates.retain(|candidate| {
            let Some(hit) = &candidate.text else {
                return true;
            };
            let finder = memmem::Finder::new(hit);
            texts.iter().any(|text| finder.find(text).is_some())
        });
    }
}

impl Finder {
    fn is_clean(&mut self, hint: Hint, bytes: &[u8]) -> bool {
        let Ok(text) = str::from_utf8(bytes) else {
            return false;
        };
        let originals = &*self.settings.originals;
        self.searcher
            .search_text(hint, text, originals, &mut self.hits);

        let is_clean = self.hits.is_empty();
        self.hits.clear();
        is_clean
    }

    fn search(
        &mut self,
        fields: &TableFields,
        column: usize,
        leaf: &Leaf<'_>,
        may_be_made_up: bool,
    ) {
        let originals = &*self.settings.originals;
        let digits = if leaf.is_in_json {
            json_digits(leaf.hint, leaf.value)
        } else {
            None
        };
        let value = digits.as_ref().unwrap_or(leaf.value);
        self.searcher
            .search(leaf.hint, value, originals, &mut self.hits);
        self.hits.retain(|hit| hit.origin != Some(PASSED));
        if self.hits.is_empty() {
            return;
        }

        let hits = mem::take(&mut self.hits);
        let site = self.site(column, leaf);
        let bytes = bytes_of(leaf.value);
        let is_spelled_out = matches!(leaf.value, Value::Text(_) | Value::Blob(_));

        for hit in hits {
            let allows = |index: &usize| fields.exceptions[*index].kinds.contains(&hit.kind);
            let text = match bytes.get(hit.span) {
                Some(text) if is_spelled_out => text,
                _ => &bytes,
            };

            self.candidates.push(Candidate {
                place: HitPlace {
                    site: site.clone(),
                    kind: hit.kind,
                    origin: hit.origin,
                    exception: leaf.exceptions().find(allows),
                    quoted_at: leaf.quoted_at,
                },
                text: may_be_made_up.then(|| lower_case(text)),
            });
        }
    }

    fn add_undecided(&mut self, column: usize, leaf: &Leaf<'_>) {
        let site = self.site(column, leaf);
        self.undecided.push(site);
    }

    /// The leaf's place, with `*` for each key that may be data.
    fn site(&mut self, column: usize, leaf: &Leaf<'_>) -> Site {
        let mut path = leaf.path.to_vec();
        for segment in &mut path {
            let Segment::Key(key) = segment else {
                continue;
            };

            let mut hits = Vec::new();
            let originals = &*self.settings.originals;
            self.searcher
                .search_text(leaf.hint, key, originals, &mut hits);
            if !hits.is_empty() || looks_like_data(key) {
                *segment = Segment::Any;
            }
        }

        Site {
            column,
            path,
            is_key: leaf.is_key,
        }
    }
}

fn bytes_of(value: &Value) -> Cow<'_, [u8]> {
    match value {
        Value::Blob(bytes) => bytes.into(),
        Value::Text(text) => text.as_bytes().into(),
        other => other.text().into_owned().into_bytes().into(),
    }
}

/// Text inside binary is in lower case too, and the other bytes stay.
fn lower_case(bytes: &[u8]) -> Vec<u8> {
    let mut lower = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let characters = chunk.valid().chars().flat_map(char::to_lowercase);
        lower.extend(characters.collect::<String>().bytes());
        lower.extend(chunk.invalid());
    }
    lower
}
