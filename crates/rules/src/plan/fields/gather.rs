//! Takes the originals out of a row: the values that its rules replace, and that could pick out a person.

use std::{mem, sync::Arc};

use cassmask_model::{
    cql::Value,
    row::{Layout, Row},
};

use super::{
    lines::{Fate, RuleLine, RuleUse, TableFields, Uses},
    walk::{Leaf, Subject, Walker},
};
use crate::leaks::{Gatherer, Hint, Original, PASSED, SearchKey, plain_text};

/// With more first or last names than this in a row, only neighbours are joined.
const MAX_NAMES_CROSSED: usize = 4;

#[derive(Clone)]
pub struct GatherSettings {
    pub key: SearchKey,
    /// The job's number for the first of the table's origins.
    pub first_origin: u32,
    /// The mask `scrub` needs to know what each original is replaced by.
    pub keeps_stand_ins: bool,
    /// The table was masked by an earlier run, so its masked columns hold no originals.
    pub is_masked_already: bool,
}

pub struct RowGatherer {
    fields: Arc<TableFields>,
    layout: Layout,
    walker: Walker,
    all_applied: Vec<RuleUse>,
    collector: Collector,
}

/// A value that a mask has had or made.
struct Touched {
    value: Value,
    hint: Hint,
    rule: RuleLine,
    is_replaced: bool,
}

impl Touched {
    fn of(leaf: &Leaf<'_>) -> Option<Self> {
        let (rule, is_replaced) = masking_of(leaf)?;
        Some(Self {
            value: leaf.value.clone(),
            hint: leaf.hint,
            rule,
            is_replaced,
        })
    }
}

/// The rule that takes an original from this value, and whether it replaces all of it.
fn masking_of(leaf: &Leaf<'_>) -> Option<(RuleLine, bool)> {
    // The keys of a replaced document are its structure, unless `map_keys` says that they are data.
    if leaf.is_key && !leaf.is_masked_key() {
        return None;
    }
    match leaf.fate {
        Fate::Replaced(rule) | Fate::Edited(rule) if rule.only_scrubs => None,
        Fate::Replaced(rule) => Some((rule, true)),
        Fate::Edited(rule) => Some((rule, false)),
        Fate::Kept | Fate::Passed | Fate::Undecided => None,
    }
}

impl RowGatherer {
    pub fn new(fields: Arc<TableFields>, settings: GatherSettings) -> Self {
        Self {
            layout: Layout::of(&fields.schema),
            walker: Walker::default(),
            all_applied: vec![RuleUse::Applied; fields.rule_count],
            collector: Collector {
                gatherer: Gatherer::new(&settings.key),
                settings,
                first_names: Vec::new(),
                last_names: Vec::new(),
                originals: Vec::new(),
                buffer: String::new(),
            },
            fields,
        }
    }

    /// What has been gathered since this was last emptied.
    pub fn originals(&mut self) -> &mut Vec<Original> {
        &mut self.collector.originals
    }

    /// Takes every rule to apply. That holds for a row that is left out too: its people must not be found in the rows
    /// that stay.
    pub fn gather_whole(&mut self, original: &Row) {
        let rules = mem::take(&mut self.all_applied);
        let uses = Uses {
            rules: &rules,
            exempt: &[],
        };
        self.gather(original, None, uses);
        self.all_applied = rules;
    }

    /// Without `masked`, each value that a rule applied to is taken to be replaced whole.
    pub fn gather(&mut self, original: &Row, masked: Option<&Row>, uses: Uses<'_>) {
        let Self {
            fields,
            walker,
            collector,
            ..
        } = self;

        for position in self.layout.key_and_own(original) {
            let column = &fields.columns[position];
            if column.rules.is_empty() || !column.is_searchable {
                continue;
            }
            let subject = Subject {
                cell: &original.cells[position],
                ty: &fields.schema.columns[position].ty,
                column,
                uses,
                is_masked: false,
            };

            if masked.is_none()
                && let Some(rule) = column.sole_replacer(uses)
                && let Some(Ok(text)) = subject.plain_text().map(str::from_utf8)
            {
                collector.add_replaced_text(text, column.hint, *rule);
                continue;
            }

            match masked {
                Some(masked) if !column.is_passed(uses) => {
                    let result = Subject {
                        cell: &masked.cells[position],
                        is_masked: true,
                        ..subject
                    };
                    collector.add_changes(walker, subject, result);
                }
                Some(_) | None => walker.walk(subject, &mut |leaf| collector.add_leaf(leaf)),
            }
        }
        collector.join_names();
    }
}

struct Name {
    text: String,
    stand_in: Option<String>,
    origin: u32,
}

struct Collector {
    settings: GatherSettings,
    gatherer: Gatherer,
    /// Those of the row in hand.
    first_names: Vec<Name>,
    last_names: Vec<Name>,
    originals: Vec<Original>,
    /// A text that is reused, so that no value allocates one.
    buffer: String,
}

impl Collector {
    fn add_leaf(&mut self, leaf: &Leaf<'_>) {
        if let Some((rule, _)) = masking_of(leaf) {
            self.add_replaced(leaf.value, leaf.hint, rule, None);
        }
        self.add_if_passed(leaf);
    }

    fn add_replaced_text(&mut self, text: &str, hint: Hint, rule: RuleLine) {
        let mut buffer = mem::take(&mut self.buffer);
        buffer.clear();
        buffer.push_str(text);

        let value = Value::Text(buffer);
        self.add_replaced(&value, hint, rule, None);
        if let Value::Text(buffer) = value {
            self.buffer = buffer;
        }
    }

    fn add_if_passed(&mut self, leaf: &Leaf<'_>) {
        if matches!(leaf.fate, Fate::Passed) && !leaf.is_key {
            let value = as_text(leaf.value);
            let value = value.as_ref().unwrap_or(leaf.value);
            self.gatherer
                .gather(leaf.hint, value, None, PASSED, &mut self.originals);
        }
    }

    fn add_changes(&mut self, walker: &mut Walker, original: Subject<'_>, masked: Subject<'_>) {
        let mut before = Vec::new();
        walker.walk(original, &mut |leaf| {
            before.extend(Touched::of(leaf));
            self.add_if_passed(leaf);
        });

        let mut after = Vec::new();
        if self.settings.keeps_stand_ins || before.iter().any(|old| !old.is_replaced) {
            walker.walk(masked, &mut |leaf| after.extend(Touched::of(leaf)));
        }

        let is_same_place = |(old, new): (&Touched, &Touched)| old.rule.origin == new.rule.origin;
        let are_paired = before.len() == after.len()
            && (original.column.keeps_order || before.len() == 1)
            && before.iter().zip(&after).all(is_same_place);

        if self.settings.is_masked_already {
            return;
        }

        let mut edited = Vec::new();
        for (index, old) in before.iter().enumerate() {
            let new = are_paired.then(|| &after[index].value);
            let knows_stand_in = self.settings.keeps_stand_ins && old.rule.is_by_value;
            let stand_in = new.filter(|_| knows_stand_in);
            if old.is_replaced {
                self.add_replaced(&old.value, old.hint, old.rule, stand_in);
                continue;
            }

            edited.extend(self.originals_of(old, stand_in));
            let differs = |new: &Value| plain_text(&new.text()) != plain_text(&old.value.text());
            let is_name = old.hint.is_first_name() || old.hint.is_last_name();
            if is_name && new.is_some_and(differs) {
                self.add_name(&old.value, old.hint, old.rule, stand_in);
            }
        }
        self.add_removed(edited, &after);
    }

    /// Of a value that was only edited, the originals are those that the result no longer has.
    fn add_removed(&mut self, mut edited: Vec<Original>, after: &[Touched]) {
        if edited.is_empty() {
            return;
        }

        let mut left = Vec::new();
        for new in after.iter().filter(|new| !new.is_replaced) {
            left.extend(self.originals_of(new, None));
        }
        left.sort_unstable();

        let count = edited.len();
        edited.retain(|original| {
            let start = left.partition_point(|other| other.hash() < original.hash());
            let mut same_hash = left[start..]
                .iter()
                .take_while(|other| other.hash() == original.hash());
            !same_hash.any(|other| other.repeats(original))
        });

        // A result that still holds an original must not be stored as a stand-in.
        if edited.len() < count {
            edited.iter_mut().for_each(Original::forget_stand_in);
        }
        self.originals.append(&mut edited);
    }

    fn originals_of(&mut self, touched: &Touched, stand_in: Option<&Value>) -> Vec<Original> {
        let text = as_text(&touched.value);
        let value = text.as_ref().unwrap_or(&touched.value);
        let origin = self.settings.first_origin + touched.rule.origin;

        let mut originals = Vec::new();
        self.gatherer
            .gather(touched.hint, value, stand_in, origin, &mut originals);
        originals
    }

    fn add_replaced(&mut self, value: &Value, hint: Hint, rule: RuleLine, new: Option<&Value>) {
        if self.settings.is_masked_already {
            return;
        }

        let text = as_text(value);
        let value = text.as_ref().unwrap_or(value);
        let new_text = new.and_then(as_text);
        let stand_in = new_text.as_ref().or(new);
        let origin = self.settings.first_origin + rule.origin;
        self.gatherer
            .gather(hint, value, stand_in, origin, &mut self.originals);
        self.add_name(value, hint, rule, stand_in);
    }

    /// Keeps a first or last name until the row's end.
    fn add_name(&mut self, value: &Value, hint: Hint, rule: RuleLine, stand_in: Option<&Value>) {
        let origin = self.settings.first_origin + rule.origin;
        let names = if hint.is_first_name() {
            &mut self.first_names
        } else if hint.is_last_name() {
            &mut self.last_names
        } else {
            return;
        };
        if let Value::Text(text) = value {
            names.push(Name {
                text: text.clone(),
                stand_in: stand_in.map(|stand_in| stand_in.text().into_owned()),
                origin,
            });
        }
    }

    /// A first and a last name pick out a person only together.
    fn join_names(&mut self) {
        let crosses = self.first_names.len().max(self.last_names.len()) <= MAX_NAMES_CROSSED;

        for (index, first) in self.first_names.iter().enumerate() {
            let last_names = if crosses {
                &self.last_names[..]
            } else {
                self.last_names.get(index..=index).unwrap_or_default()
            };

            for last in last_names {
                let stand_ins = first.stand_in.as_deref().zip(last.stand_in.as_deref());
                self.gatherer.gather_name(
                    &first.text,
                    &last.text,
                    stand_ins,
                    last.origin,
                    &mut self.originals,
                );
            }
        }

        self.first_names.clear();
        self.last_names.clear();
    }
}

/// The text that a blob holds.
fn as_text(value: &Value) -> Option<Value> {
    let Value::Blob(bytes) = value else {
        return None;
    };
    str::from_utf8(bytes)
        .ok()
        .map(|text| Value::Text(text.into()))
}
