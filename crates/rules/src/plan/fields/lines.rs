//! What a ruleset says of the paths in each column of a table.

use std::sync::Arc;

use cassmask_model::cql::{TableSchema, Value};

use crate::{
    leaks::{Hint, Kind},
    masks::{Action, OtherPaths, Step, Target, is_imitated},
};

/// What became of one rule in one row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuleUse {
    /// The ruleset passes the cell on purpose, as by `where`, `if` or `skip`.
    Passed,
    Applied,
    /// The rule's `fallback_masks` took the cell.
    FellBack,
}

/// What the masker did in one row.
#[derive(Clone, Copy)]
pub struct Uses<'a> {
    /// By the rules' numbers.
    pub rules: &'a [RuleUse],
    /// The values that it passed since they are exempt, each with its column's position.
    pub exempt: &'a [(usize, Value)],
}

pub struct TableFields {
    pub(super) schema: Arc<TableSchema>,
    pub(super) columns: Vec<ColumnFields>,
    /// The places that rules mask, such as `ship.name`. An original names its place by the index here.
    pub origins: Vec<String>,
    pub exceptions: Vec<Exception>,
    pub rule_count: usize,
}

impl TableFields {
    /// Whether the column's masks change only what the leak search finds, which is often nothing.
    pub fn only_scrubs(&self, column: usize) -> bool {
        let mut rules = self.columns[column].rule_lines();
        rules.all(|rule| match rule.action {
            Action::Replaces | Action::Edits => rule.only_scrubs,
            Action::Opens(others) => others != OtherPaths::Mask,
            Action::Keeps => true,
        })
    }

    /// Whether any masked column is of a type that can hold an original.
    pub fn has_originals(&self) -> bool {
        let mut columns = self.columns.iter();
        columns.any(|column| column.is_searchable && !column.rules.is_empty())
    }

    /// Whether every value that a rule applies to is sure to be replaced whole.
    pub fn replaces_whole_values(&self) -> bool {
        let mut rules = self.columns.iter().flat_map(ColumnFields::rule_lines);
        rules.all(|rule| rule.action == Action::Replaces && !rule.borrows)
            && self.columns.iter().all(|column| column.rules.len() <= 1)
    }

    /// Whether the values at this path stay as they are in every row, and `allow` does not name them.
    ///
    /// A step of None is one to any element, or to a key that has no name of its own.
    pub fn is_plainly_kept(&self, column: usize, path: &[Option<&str>], is_key: bool) -> bool {
        let mut is_named = false;
        let mut masks_others = false;
        for line in self.lines_to(column, path, is_key) {
            match &line.decision {
                Decision::Allow(_) => return false,
                Decision::Keep => is_named = true,
                Decision::Rule(rule) => match rule.action {
                    Action::Replaces | Action::Edits => return false,
                    Action::Keeps => is_named = true,
                    Action::Opens(others) => masks_others |= others == OtherPaths::Mask,
                },
            }
        }
        is_named || is_key || !masks_others
    }

    /// Whether the ruleset goes into the column, and neither masks nor keeps this place in it.
    pub fn is_undecided(&self, column: usize, path: &[Option<&str>]) -> bool {
        self.lines_to(column, path, false)
            .all(|line| match &line.decision {
                Decision::Allow(_) => true,
                Decision::Keep => false,
                Decision::Rule(rule) => rule.action == Action::Opens(OtherPaths::Undecided),
            })
    }

    /// The lines for a place, and for what encloses it.
    fn lines_to(
        &self,
        column: usize,
        path: &[Option<&str>],
        is_key: bool,
    ) -> impl Iterator<Item = &Line> {
        self.columns[column].lines.iter().filter(move |line| {
            let mut steps = line.path.iter().enumerate();
            steps.all(|(depth, step)| match (&step.target, path.get(depth)) {
                (Target::Keys, None) => is_key && depth == path.len(),
                (Target::Member(name), Some(member)) => step.is_any() || *member == Some(name),
                (Target::Keys, Some(_)) | (Target::Member(_), None) => false,
            })
        })
    }
}

/// An entry of `allow`.
#[derive(Debug, Clone)]
pub struct Exception {
    /// The column and the path.
    pub path: String,
    pub kinds: Vec<Kind>,
    pub reason: String,
}

/// A path inside a column, and its treatment in words.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field {
    pub path: String,
    pub masked: bool,
    pub treatment: String,
}

pub(super) struct ColumnFields {
    pub position: usize,
    /// Those of rules come in the order in which they are applied.
    pub lines: Vec<Line>,
    /// The numbers of the rules that mask the column.
    pub rules: Vec<usize>,
    pub hint: Hint,
    /// A value of the column's type can hold an original.
    pub is_searchable: bool,
    /// Masking renames keys or sorts elements anew, so a masked cell's paths are not the original's.
    pub moves_members: bool,
    /// A masked cell has its values in the order of their originals.
    pub keeps_order: bool,
}

pub(super) struct Line {
    pub path: Vec<Step>,
    pub decision: Decision,
}

pub(super) enum Decision {
    Rule(RuleLine),
    Keep,
    /// The index of an exception.
    Allow(usize),
}

#[derive(Clone, Copy)]
pub(super) struct RuleLine {
    pub number: usize,
    pub action: Action,
    /// The result can hold an original of another place.
    pub borrows: bool,
    /// Equal values get equal results in every row.
    pub is_by_value: bool,
    /// The masks replace only what is known to be an original already.
    pub only_scrubs: bool,
    pub origin: u32,
}

/// What happens to one value.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    Replaced(RuleLine),
    /// A mask has had the value, and may have left some of it.
    Edited(RuleLine),
    Kept,
    /// A rule names the value, and passes it on purpose in this row.
    Passed,
    Undecided,
}

/// Where a value stands in its cell.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub depth: usize,
    /// The depth of the map or object whose key the value is, or is part of.
    pub key_of: Option<usize>,
    /// The value is inside a UDT or JSON.
    pub needs_decision: bool,
    pub is_in_json: bool,
    /// The depth of the outermost text below the cell that holds the value as JSON.
    pub quoted_at: Option<usize>,
}

impl ColumnFields {
    pub fn rule_lines(&self) -> impl Iterator<Item = &RuleLine> {
        self.lines.iter().filter_map(|line| match &line.decision {
            Decision::Rule(rule) => Some(rule),
            Decision::Keep | Decision::Allow(_) => None,
        })
    }

    /// The rule that has replaced all of this row's cell, if the column has no other line.
    pub fn sole_replacer(&self, uses: Uses<'_>) -> Option<&RuleLine> {
        let [line] = &self.lines[..] else {
            return None;
        };
        let Decision::Rule(rule) = &line.decision else {
            return None;
        };

        let replaces_all = line.path.is_empty() && rule.action == Action::Replaces && !rule.borrows;
        let is_applied = uses.rules[rule.number] == RuleUse::Applied && uses.exempt.is_empty();
        (replaces_all && is_applied).then_some(rule)
    }

    /// Whether the column has rules, and all of them pass this row's cell.
    pub fn is_passed(&self, uses: Uses<'_>) -> bool {
        let is_passed = |number: &usize| uses.rules[*number] == RuleUse::Passed;
        !self.rules.is_empty() && self.rules.iter().all(is_passed)
    }

    /// `matched` has the indexes of the lines whose paths lead to the value or to something around it.
    pub fn fate(&self, matched: &[usize], uses: Uses<'_>, value: &Value, at: Position) -> Fate {
        let is_this =
            |(column, exempt): &(usize, Value)| *column == self.position && exempt == value;
        if self.is_passed(uses) || uses.exempt.iter().any(is_this) {
            return Fate::Passed;
        }

        let uses = uses.rules;
        let has_fallen_back = |rule: &&RuleLine| uses[rule.number] == RuleUse::FellBack;
        if let Some(rule) = self.rule_lines().find(has_fallen_back) {
            return Fate::Edited(*rule);
        }

        let mut verdicts = Verdicts::default();
        for index in matched {
            let line = &self.lines[*index];
            match &line.decision {
                Decision::Rule(rule) => verdicts.add(*index, line, rule, uses, at),
                Decision::Keep => verdicts.is_kept = true,
                Decision::Allow(_) => {}
            }
        }
        verdicts.fate(value, at)
    }
}

/// What the lines that lead to one value say of it. An index is that of a line, and so gives the order of the masks.
#[derive(Default)]
struct Verdicts {
    last_replacing: Option<(usize, RuleLine)>,
    /// The last line after which a replaced value can hold an original again.
    last_doubtful: Option<(usize, RuleLine)>,
    editing: Option<RuleLine>,
    /// The innermost `json` mask that decides other paths, and whether its rule applied.
    others: Option<(RuleLine, bool)>,
    is_passed: bool,
    is_kept: bool,
    /// A rule that did not apply to this row would have kept the value.
    is_kept_in_other_rows: bool,
}

impl Verdicts {
    fn add(&mut self, index: usize, line: &Line, rule: &RuleLine, uses: &[RuleUse], at: Position) {
        let is_applied = uses[rule.number] == RuleUse::Applied;
        // A mask that replaces the values of an object may leave its keys.
        let is_around_key = at.key_of.is_some_and(|depth| line.path.len() <= depth);
        let keep_later = |last: &mut Option<(usize, RuleLine)>| {
            if last.is_none_or(|(other, _)| other < index) {
                *last = Some((index, *rule));
            }
        };

        match rule.action {
            Action::Keeps if is_applied => self.is_kept = true,
            Action::Keeps => self.is_kept_in_other_rows = true,
            // A value that a `json` mask cannot open is no JSON, and went to its fallback.
            Action::Opens(_) if is_applied && line.path.len() == at.depth && !is_around_key => {
                keep_later(&mut self.last_doubtful);
            }
            Action::Opens(OtherPaths::Undecided) => {}
            Action::Opens(_) if !is_applied && matches!(self.others, Some((_, true))) => {}
            Action::Opens(_) => self.others = Some((*rule, is_applied)),
            Action::Replaces | Action::Edits if !is_applied => self.is_passed = true,
            Action::Replaces | Action::Edits if rule.borrows => keep_later(&mut self.last_doubtful),
            Action::Replaces if !is_around_key => keep_later(&mut self.last_replacing),
            Action::Replaces | Action::Edits => self.editing = Some(*rule),
        }
    }

    fn fate(self, value: &Value, at: Position) -> Fate {
        let index_of = |last: Option<(usize, RuleLine)>| last.map(|(index, _)| index);
        if let Some((_, rule)) = self.last_doubtful
            && index_of(self.last_doubtful) > index_of(self.last_replacing)
        {
            return Fate::Edited(rule);
        }
        if let Some((_, rule)) = self.last_replacing {
            return Fate::Replaced(rule);
        }
        if let Some(rule) = self.editing {
            return Fate::Edited(rule);
        }

        let is_kept = self.is_kept || at.key_of.is_some();
        let imitates =
            |rule: RuleLine| rule.action == Action::Opens(OtherPaths::Mask) && is_imitated(value);
        match self.others {
            // What the rule that applied did counts for more than what another branch would have done.
            Some((rule, true)) if imitates(rule) && !is_kept => Fate::Replaced(rule),
            _ if self.is_passed => Fate::Passed,
            _ if is_kept || self.is_kept_in_other_rows => Fate::Kept,
            Some((rule, false)) if imitates(rule) => Fate::Passed,
            None if at.needs_decision => Fate::Undecided,
            Some(_) | None => Fate::Kept,
        }
    }
}
