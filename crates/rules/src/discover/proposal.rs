//! Gathers the identities, rules and kept columns that are proposed.

use std::{collections::BTreeSet, ptr};

use cassmask_model::{Finding, cql::name, text::count};

use super::{
    additions::{Additions, Identity, Rule, Task},
    choose::{self, Choice, Chooser, LoginMasks, Masks},
    examine::{column_verdict, examine},
    existing::Existing,
    judged::{JudgedLeaf, Sample, Verdict},
    kind::Kind,
    links::{Link, find_links},
    nested::Chosen,
    rule::rule_entries,
    scope::Scope,
    update, values,
};
use crate::{plan::readable, yaml::quote_name};

#[derive(Debug, Clone)]
pub struct Discovery {
    /// A ruleset, as YAML.
    pub ruleset: String,
    pub columns: Vec<DiscoveredColumn>,
    pub findings: Vec<Finding>,
    additions: Additions,
}

impl Discovery {
    /// The text of the existing ruleset with the proposal inserted. Its comments and layout stay.
    pub fn inserted_into(&self, text: &str) -> Result<String, Finding> {
        update::insert(text, &self.additions)
    }
}

#[derive(Debug, Clone)]
pub struct DiscoveredColumn {
    /// With its keyspace, unless that is the ruleset's own.
    pub table: String,
    pub column: String,
    pub verdict: Verdict,
    pub evidence: String,
}

/// Proposes a ruleset for the sampled tables, or only what `existing` leaves undecided. `keyspace`
/// is the one that the ruleset's job will name; the tables of any other get theirs written out.
pub fn propose(keyspace: &str, samples: &[Sample], existing: Option<&Existing<'_>>) -> Discovery {
    let leaves = examine(samples);
    let scope = Scope {
        keyspace,
        samples,
        existing,
    };
    let mut proposal = Proposal {
        scope: &scope,
        additions: Additions::default(),
        columns: Vec::new(),
        findings: Vec::new(),
        in_identities: BTreeSet::new(),
    };

    let of_table = |table: usize| leaves.iter().filter(move |leaf| leaf.table == table);
    let reasons: Vec<Option<String>> = (0..samples.len())
        .map(|table| scope.reason_to_empty(table, &of_table(table).collect::<Vec<_>>()))
        .collect();
    let mut staying: Vec<&JudgedLeaf> = leaves.iter().collect();
    staying.retain(|leaf| reasons[leaf.table].is_none() && !scope.is_emptied_already(leaf.table));

    let logins = proposal.login_masks(&staying);
    let chooser = Chooser {
        samples,
        leaves: &leaves,
        logins: &logins,
    };
    let choose = |judged| Chosen {
        judged,
        choice: chooser.choose(judged),
    };
    let mut chosen: Vec<Chosen<'_>> = leaves.iter().map(choose).collect();

    for link in find_links(samples, &staying) {
        proposal.add_link(&link, &mut chosen);
    }
    for (table, reason) in reasons.into_iter().enumerate() {
        let chosen: Vec<_> = chosen
            .iter()
            .filter(|leaf| leaf.judged.table == table)
            .collect();
        proposal.add_table(table, &chosen, reason, &logins);
    }
    proposal.finish()
}

struct Proposal<'a> {
    scope: &'a Scope<'a>,
    additions: Additions,
    columns: Vec<DiscoveredColumn>,
    findings: Vec<Finding>,
    /// The table and position of each column that an identity decides.
    in_identities: BTreeSet<(usize, usize)>,
}

impl Proposal<'_> {
    /// The masks that the ruleset gives to logins already, or else ones that fold case if they can.
    fn login_masks(&mut self, leaves: &[&JudgedLeaf]) -> LoginMasks {
        let of_kind = |kind| leaves.iter().filter(move |leaf| leaf.kind() == Some(kind));

        let mut folds = |kind: Kind| {
            let mut leaves = of_kind(kind);
            let Some(key) = leaves
                .find(|leaf| choose::collides_when_folded(&self.scope.samples[leaf.table], leaf))
            else {
                return true;
            };
            let message = format!(
                "{} has keys that differ only in letter case, so the masks of {} do not fold case",
                key.label,
                kind.plural()
            );
            let hint =
                "a lookup finds a masked value only if both columns spelled the original alike";
            self.findings.push(Finding::warning(message).hint(hint));
            false
        };
        let region = values::region_of(of_kind(Kind::Phone).flat_map(|leaf| &leaf.folded));
        let proposed = LoginMasks::new(folds(Kind::Email), folds(Kind::Handle), region);

        let existing = |kind| of_kind(kind).find_map(|leaf| self.scope.existing_masks(leaf));
        LoginMasks {
            email: existing(Kind::Email).unwrap_or(proposed.email),
            phone: existing(Kind::Phone).unwrap_or(proposed.phone),
            handle: existing(Kind::Handle).unwrap_or(proposed.handle),
        }
    }

    fn add_link(&mut self, link: &Link<'_>, chosen: &mut [Chosen<'_>]) {
        let (open, decided): (Vec<&JudgedLeaf>, Vec<&JudgedLeaf>) = link
            .members
            .iter()
            .partition(|leaf| self.scope.is_open(leaf.table, leaf.column));
        let Some(&first) = open.first() else {
            return;
        };
        let declared = decided.iter().find_map(|leaf| {
            self.scope
                .existing?
                .identity_of(self.scope.schema(leaf.table), leaf.column)
        });

        // Where rules mask the other columns, the new ones get the same rule, and so join them.
        let has_masks = declared.is_some_and(|identity| identity.masks().is_some());
        let masks_by_rule = decided
            .iter()
            .find_map(|leaf| self.scope.existing_masks(leaf));
        if let (false, Some(masks)) = (has_masks, masks_by_rule) {
            for leaf in chosen.iter_mut() {
                if open.iter().any(|member| ptr::eq(*member, leaf.judged)) {
                    leaf.choice = Choice::Mask(Masks::of(&masks));
                }
            }
            return;
        }

        let is_name_taken = self
            .scope
            .existing
            .is_some_and(|existing| existing.has_identity(&link.name));
        if declared.is_none() && (!decided.is_empty() || is_name_taken) {
            return;
        }

        let home = chosen.iter().find(|leaf| ptr::eq(leaf.judged, first));
        let masks = match home.map(|leaf| &leaf.choice) {
            Some(Choice::Mask(masks)) if declared.is_none() => Some(masks.series.clone()),
            _ => None,
        };
        let evidence = match (declared, &masks) {
            (Some(_), _) => "Add these columns to the identity that the ruleset has".into(),
            (None, Some(_)) => format!("{}: {}", first.label, first.evidence),
            (None, None) => format!(
                "The ids of {}, which are kept",
                self.scope.table_name(first.table)
            ),
        };

        let mut name = declared
            .map_or(&link.name, |identity| &identity.name)
            .clone();
        if declared.is_none()
            && self
                .additions
                .identities
                .iter()
                .any(|other| other.name == name)
        {
            name += "_value";
        }
        if link.is_person && declared.is_none() {
            self.additions.person = Some(name.clone());
        }

        let mut columns = Vec::new();
        for leaf in open {
            let column = name::show(&self.scope.schema(leaf.table).columns[leaf.column].name);
            columns.push(quote_name(&format!(
                "{}.{column}",
                self.scope.table_name(leaf.table)
            )));
            self.in_identities.insert((leaf.table, leaf.column));
        }
        self.additions.identities.push(Identity {
            name,
            evidence,
            columns,
            masks,
            is_declared: declared.is_some(),
        });
    }

    fn add_table(
        &mut self,
        table: usize,
        chosen: &[&Chosen<'_>],
        reason_to_empty: Option<String>,
        logins: &LoginMasks,
    ) {
        if self.scope.is_emptied_already(table) {
            return;
        }
        let schema = self.scope.schema(table);
        let table_name = self.scope.table_name(table);
        let can_be_masked = readable(schema).is_empty() && !schema.is_counter();

        let mut rules = Vec::new();
        let mut hash_rules = Vec::new();
        let mut kept = Vec::new();
        for position in 0..schema.columns.len() {
            let is_partial = !self.scope.is_open(table, position);
            let leaves = self.scope.open_leaves(chosen, position, is_partial);
            if leaves.is_empty() {
                continue;
            }

            let column = name::show(&schema.columns[position].name);
            let judged: Vec<&JudgedLeaf> = leaves.iter().map(|leaf| leaf.judged).collect();
            let (verdict, evidence) = column_verdict(schema, &judged);
            self.columns.push(DiscoveredColumn {
                table: table_name.clone(),
                column: column.clone(),
                verdict,
                evidence: evidence.clone(),
            });
            if reason_to_empty.is_some() || self.in_identities.contains(&(table, position)) {
                continue;
            }

            let needs_mask = judged.iter().any(|leaf| leaf.needs_replacing());
            let none_fits = leaves.iter().any(|leaf| leaf.choice == Choice::NoneFits);
            if none_fits || (needs_mask && !can_be_masked) {
                let line = format!("{table_name}.{column}: {evidence}, and no mask fits it");
                self.additions.undecided.push(line);
                continue;
            }
            if !can_be_masked {
                kept.push(quote_name(&column));
                continue;
            }

            let (entries, kept_paths) = rule_entries(&column, &leaves, is_partial, logins);
            kept.extend(kept_paths.iter().map(|path| quote_name(path)));
            if entries.is_empty() {
                continue;
            }
            let rule = Rule { evidence, entries };
            // A hash is taken after its source has been masked.
            if judged[0].hash_of.is_some() {
                hash_rules.push(rule);
            } else {
                rules.push(rule);
            }
        }
        rules.extend(hash_rules);

        let table = quote_name(&table_name);
        if !kept.is_empty() {
            self.additions.keep.push((table.clone(), kept));
        }
        if let Some(evidence) = reason_to_empty {
            self.additions.tasks.push(Task::Empty { table, evidence });
        } else if !rules.is_empty() {
            self.additions.tasks.push(Task::Mask { table, rules });
        }
    }

    fn finish(mut self) -> Discovery {
        let undecided = self.additions.undecided.len();
        if undecided > 0 {
            let message = format!("{} undecided", count(undecided, "column"));
            let hint = self.additions.undecided.join("\n");
            self.findings.push(Finding::warning(message).hint(hint));
        }

        Discovery {
            ruleset: self.additions.to_ruleset(),
            columns: self.columns,
            findings: self.findings,
            additions: self.additions,
        }
    }
}
