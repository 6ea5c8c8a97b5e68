//! Turns a table's rules, and its paths under `keep` and `allow`, into the lines of its columns.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{Column, CqlType, TableName, TableSchema, name},
    suggest,
    text::list,
};

use super::{
    declared,
    lines::{ColumnFields, Decision, Exception, Field, Line, RuleLine, TableFields},
    path::{self, Part},
};
use crate::{
    leaks::Hint,
    masks::{Action, Binder, OtherPaths, Reach, Step, Target, below},
    plan::rule::RuleSummary,
    ruleset::{Allow, Ruleset},
    yaml::Node,
};

/// A path inside a column that is listed under `keep`.
struct KeptPath<'a> {
    position: usize,
    path: Vec<Step>,
    node: &'a Node,
}

/// Collects the lines of one table.
#[derive(Default)]
pub struct FieldLines<'a> {
    kept: Vec<KeptPath<'a>>,
    /// Each exception's column and path.
    allowed: Vec<(usize, Vec<Step>)>,
    columns: Vec<ColumnFields>,
    origins: Vec<String>,
    exceptions: Vec<Exception>,
}

/// How the plan describes one column's fields.
#[derive(Default)]
pub struct Described {
    /// Empty if the column is treated as a whole.
    pub fields: Vec<Field>,
    /// The UDT fields with neither a mask nor a place under `keep`.
    pub unlisted: Vec<String>,
}

impl<'a> FieldLines<'a> {
    /// Binds one entry under `keep`. Returns the column's position if the entry keeps all of it.
    pub fn keep(&mut self, binder: &mut Binder<'_>, node: &'a Node) -> Option<usize> {
        let parts = binder.accept(path::parse(node))?;
        let (position, path) = bind_path(binder, &parts, node)?;
        if path.is_empty() {
            return Some(position);
        }

        let column = binder.schema.as_ref()?.columns[position].name.clone();
        binder.kept_paths.push((column, path.clone()));
        self.kept.push(KeptPath {
            position,
            path,
            node,
        });
        None
    }

    pub fn keeps_part_of(&self, position: usize) -> bool {
        self.kept.iter().any(|kept| kept.position == position)
    }

    /// Binds the ruleset's exceptions that are for this table. `tables` are all those of the job.
    pub fn allow(
        &mut self,
        binder: &mut Binder<'_>,
        ruleset: &Ruleset,
        schema: &TableSchema,
        tables: &[&Arc<TableSchema>],
    ) {
        for allow in &ruleset.allow {
            let Ok((table, parts)) = place_exception(allow, &ruleset.keyspace, tables) else {
                continue;
            };
            if table != schema.name {
                continue;
            }
            let Some((position, path)) = bind_path(binder, &parts, &allow.place) else {
                continue;
            };

            self.exceptions.push(Exception {
                path: path::show(&name::show(&schema.columns[position].name), &path),
                kinds: allow.kinds.clone(),
                reason: allow.reason.clone(),
            });
            self.allowed.push((position, path));
        }
    }

    /// Refuses each kept path that a mask takes as well.
    pub fn check(&self, rules: &[RuleSummary]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for kept in &self.kept {
            let rules = rules.iter().filter(|rule| rule.position == kept.position);
            let mut reaches = rules.flat_map(|rule| &rule.reaches);
            let is_masked = reaches.any(|reach| {
                matches!(reach.action, Action::Replaces | Action::Edits)
                    && below(
                        &reach.path,
                        &kept.path[..reach.path.len().min(kept.path.len())],
                    )
                    .is_some_and(<[Step]>::is_empty)
            });

            if is_masked {
                let path = kept.node.text().unwrap_or_default();
                let message = format!("`{path}` is both masked and under `keep`");
                findings.push(kept.node.error(message).hint("remove one of the two"));
            }
        }
        findings
    }

    /// Adds the table's next column. With `keeps_rest`, whatever no rule masks in it is kept.
    pub fn add_column(
        &mut self,
        table: &TableName,
        column: &Column,
        rules: &[RuleSummary],
        keeps_rest: bool,
    ) -> Described {
        let position = self.columns.len();
        let shown = name::show(&column.name);

        let mut lines = Vec::new();
        let mut described = Described::default();
        for rule in rules.iter().filter(|rule| rule.position == position) {
            for reach in &rule.reaches {
                let origin = self.origin(path::show(&shown, &reach.path));
                lines.push(rule_line(rule, reach, rules, origin));
                described.fields.extend(describe(&shown, rule, reach));
            }
        }
        for kept in self.kept.iter().filter(|kept| kept.position == position) {
            lines.push(Line {
                path: kept.path.clone(),
                decision: Decision::Keep,
            });
            let path = path::show(&shown, &kept.path);
            described.fields.push(unmasked_field(path, "keep"));
        }

        let is_taken_apart = lines.iter().any(|line| !line.path.is_empty())
            || described.fields.iter().any(|field| field.path != shown);
        if is_taken_apart {
            described.add_unnamed(&shown, &column.ty, &lines, keeps_rest);
        } else {
            described.fields.clear();
        }
        if keeps_rest || lines.is_empty() {
            lines.push(Line {
                path: Vec::new(),
                decision: Decision::Keep,
            });
        }

        let allowed = self.allowed.iter().enumerate();
        for (index, (_, path)) in allowed.filter(|(_, (column, _))| *column == position) {
            lines.push(Line {
                path: path.clone(),
                decision: Decision::Allow(index),
            });
        }

        let rules = rules.iter().filter(|rule| rule.position == position);
        let numbers = rules.map(|rule| rule.number).collect();
        self.columns
            .push(column_fields(table, position, column, lines, numbers));
        described
    }

    fn origin(&mut self, path: String) -> u32 {
        let origins = &mut self.origins;
        let known = origins.iter().position(|origin| *origin == path);
        let index = known.unwrap_or_else(|| {
            origins.push(path);
            origins.len() - 1
        });
        index as u32
    }

    pub fn finish(self, schema: Arc<TableSchema>, rule_count: usize) -> TableFields {
        TableFields {
            schema,
            columns: self.columns,
            origins: self.origins,
            exceptions: self.exceptions,
            rule_count,
        }
    }
}

impl Described {
    fn add_unnamed(&mut self, column: &str, ty: &CqlType, lines: &[Line], keeps_rest: bool) {
        for unnamed in declared::unnamed(ty, lines) {
            let path = path::show(column, &unnamed.path);
            if unnamed.needs_decision && !keeps_rest {
                self.unlisted.push(path.clone());
                self.fields.push(unmasked_field(path, "unlisted"));
            } else {
                self.fields.push(unmasked_field(path, "keep"));
            }
        }

        let has_text = declared::contains(ty, &|ty| ty.is_text() || *ty == CqlType::Blob);
        let has_open_paths = lines.iter().any(|line| match &line.decision {
            Decision::Rule(rule) => rule.action == Action::Opens(OtherPaths::Undecided),
            Decision::Keep | Decision::Allow(_) => false,
        });
        if keeps_rest && has_text && has_open_paths {
            let path = format!("{column} (other paths)");
            self.fields.push(unmasked_field(path, "keep"));
        }
    }
}

/// The mistakes of the exceptions that name no table of the job.
pub fn unplaced_exceptions(ruleset: &Ruleset, tables: &[&Arc<TableSchema>]) -> Vec<Finding> {
    let place = |allow| place_exception(allow, &ruleset.keyspace, tables).err();
    ruleset.allow.iter().filter_map(place).collect()
}

/// The exception's table, and the parts of its key from the column on.
fn place_exception(
    allow: &Allow,
    keyspace: &str,
    tables: &[&Arc<TableSchema>],
) -> Result<(TableName, Vec<Part>), Finding> {
    let mut parts = path::parse(&allow.place)?;
    let names: Vec<String> = parts.iter().map(Part::as_name).collect();
    let find = |table: TableName| tables.iter().find(|schema| schema.name == table);

    let in_own_keyspace = match &names[..] {
        [table, _, ..] => find(TableName::new(keyspace, table)),
        _ => None,
    };
    let in_named_keyspace = match &names[..] {
        [keyspace, table, _, ..] => find(TableName::new(keyspace, table)),
        _ => None,
    };

    // A table may have the name of a keyspace. The column then tells which is meant.
    match (in_own_keyspace, in_named_keyspace) {
        (Some(own), named) if named.is_none() || own.position(&names[1]).is_some() => {
            Ok((own.name.clone(), parts.split_off(1)))
        }
        (_, Some(named)) => Ok((named.name.clone(), parts.split_off(2))),
        (_, None) => {
            let typed = allow.place.text().unwrap_or_default();
            let known = tables.iter().map(|schema| schema.name.table.as_str());
            let hint = format!(
                "write table.column, or keyspace.table.column; {}",
                suggest::name_hint(&names[0], known)
            );
            let message = format!("`{typed}` names no column in a table of the job");
            Err(allow.place.error(message).hint(hint))
        }
    }
}

fn bind_path(binder: &mut Binder<'_>, parts: &[Part], node: &Node) -> Option<(usize, Vec<Step>)> {
    let (column, inside) = parts.split_first()?;
    if binder.warn_if_named_dropped(&column.as_name(), node) {
        return None;
    }

    let (position, ty) = binder.column_named(&column.as_name(), node)?;
    let steps = binder.accept(path::steps(inside, &ty?, node))?;
    Some((position, steps))
}

fn rule_line(rule: &RuleSummary, reach: &Reach, rules: &[RuleSummary], origin: u32) -> Line {
    // A value that is built from masked columns alone holds nothing of any original.
    let is_made_up = reach.borrows
        && !reach.reads_input
        && !rule.reads.is_empty()
        && rule
            .reads
            .iter()
            .all(|read| is_replaced_before(*read, rule, rules));
    let action = if is_made_up {
        Action::Replaces
    } else {
        reach.action
    };

    let ignores_row = reach.one_to_one || !rule.has_hash_columns;
    let is_by_value = rule.mapping.is_some() || (ignores_row && !reach.generates && !reach.borrows);

    Line {
        path: reach.path.clone(),
        decision: Decision::Rule(RuleLine {
            number: rule.number,
            action,
            borrows: reach.borrows && !is_made_up,
            is_by_value,
            only_scrubs: reach.masks == ["scrub"],
            origin,
        }),
    }
}

/// Whether an earlier rule replaces the whole column in every row.
fn is_replaced_before(position: usize, rule: &RuleSummary, rules: &[RuleSummary]) -> bool {
    let replaces_whole =
        |reach: &Reach| reach.path.is_empty() && reach.action == Action::Replaces && !reach.borrows;
    rules.iter().any(|earlier| {
        earlier.position == position
            && earlier.number < rule.number
            && !earlier.is_conditional
            && earlier.reaches.iter().any(replaces_whole)
    })
}

fn describe(column: &str, rule: &RuleSummary, reach: &Reach) -> Option<Field> {
    let path = path::show(column, &reach.path);
    let (path, mut treatment) = match reach.action {
        Action::Opens(OtherPaths::Undecided) => return None,
        Action::Opens(OtherPaths::Keep) => {
            return Some(unmasked_field(format!("{path} (other paths)"), "keep"));
        }
        Action::Keeps => return Some(unmasked_field(path, "keep")),
        Action::Opens(OtherPaths::Mask) => (format!("{path} (other paths)"), "imitate".into()),
        Action::Replaces | Action::Edits => (path, list(&reach.masks)),
    };

    if rule.is_conditional {
        treatment += " (by condition)";
    }
    Some(Field {
        path,
        masked: true,
        treatment,
    })
}

fn unmasked_field(path: String, treatment: &str) -> Field {
    Field {
        path,
        masked: false,
        treatment: treatment.into(),
    }
}

fn column_fields(
    table: &TableName,
    position: usize,
    column: &Column,
    lines: Vec<Line>,
    rules: Vec<usize>,
) -> ColumnFields {
    let mut steps = lines.iter().flat_map(|line| &line.path);
    let masks_keys = steps.any(|step| step.target == Target::Keys);
    let is_sorted_anew = |ty: &CqlType| {
        matches!(ty, CqlType::Set(_)) || (masks_keys && matches!(ty, CqlType::Map(..)))
    };
    let has_sorted_part = declared::contains(&column.ty, &is_sorted_anew);

    // The elements of a column that is not frozen are sorted only when they are written.
    let keeps_order = if column.multi_cell {
        !declared::contains_below(&column.ty, &is_sorted_anew)
    } else {
        !has_sorted_part
    };

    ColumnFields {
        position,
        hint: Hint::of_column(&table.table, &column.name),
        is_searchable: declared::is_searchable(&column.ty),
        moves_members: !rules.is_empty() && (masks_keys || has_sorted_part),
        keeps_order,
        lines,
        rules,
    }
}
