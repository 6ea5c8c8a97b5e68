//! Binds one task's rules to a table's columns.

use cassmask_model::cql::{ColumnKind, CqlType, name};

use super::{
    condition::{Condition, Test},
    operand::HashColumn,
};
use crate::{
    masks::{Binder, Mask},
    ruleset::{COLUMN_RULE, IF_RULE},
    yaml::{Fields, Node},
};

const KEYWORDS: &[&str] = &["column", "if"];

pub enum Rule {
    Column(ColumnRule),
    If {
        condition: Condition,
        then: Vec<Rule>,
        otherwise: Vec<Rule>,
        targets: Vec<usize>,
    },
}

pub struct ColumnRule {
    pub position: usize,
    pub mask: Mask,
    pub hash_columns: Vec<HashColumn>,
    pub fallback: Option<Fallback>,
    pub skip: Vec<Test>,
    pub keeps_write_time: bool,
    pub is_wildcard: bool,
}

/// Masks the values that a rule's own masks cannot take.
pub struct Fallback {
    pub mask: Mask,
    /// The rule's list, which its own masks may be ignoring.
    pub hash_columns: Vec<HashColumn>,
}

/// What a rule does to one column, for the checks across rules.
pub struct Use {
    pub position: usize,
    pub node: Node,
    /// The top-level rule that this is, or is a part of.
    pub outermost: Node,
    /// Other columns that decide the result.
    pub reads: Vec<usize>,
    pub masks: Vec<&'static str>,
    pub keeps: bool,
    pub is_wildcard: bool,
    pub is_conditional: bool,
    /// Equal for two rules that turn equal values into equal results; none if that depends on the row.
    pub mapping: Option<blake3::Hash>,
}

pub struct RuleBinder<'a, 'b> {
    pub binder: &'a mut Binder<'b>,
    pub task: &'a Node,
    pub skip_defaults: Option<&'a Node>,
    /// Columns that `"*"` leaves out, besides those that the task names.
    pub exempt: Vec<usize>,
    pub uses: Vec<Use>,
    /// Every column that a rule names, sound or not.
    pub named: Vec<usize>,
}

impl RuleBinder<'_, '_> {
    pub fn bind(&mut self) -> Vec<Rule> {
        let rules = self.task.get("rules").unwrap_or(self.task);
        self.note_names(rules);
        self.exempt.extend(&self.named);
        self.bind_series(rules, None, &[])
    }

    fn note_names(&mut self, rules: &Node) {
        for rule in rules.series(KEYWORDS) {
            let column = rule
                .get("column")
                .filter(|column| column.text() != Some("*"));
            self.named.extend(
                column
                    .and_then(|column| self.binder.column(column))
                    .map(|(position, _)| position),
            );
            ["rules", "else_rules"]
                .iter()
                .filter_map(|key| rule.get(key))
                .for_each(|inner| self.note_names(inner));
        }
    }

    fn bind_series(
        &mut self,
        rules: &Node,
        outermost: Option<&Node>,
        tested: &[usize],
    ) -> Vec<Rule> {
        let nodes = rules.series(KEYWORDS);
        if nodes.is_empty() && outermost.is_none() {
            self.binder.findings.push(
                rules
                    .error("`rules` is empty")
                    .hint("to leave a table as it is, list it under `keep`"),
            );
        }
        let bind = |node: &Node| match node.get("if") {
            Some(_) => self
                .bind_if(node, outermost.unwrap_or(node), tested)
                .map(|rule| vec![rule]),
            None => self.bind_columns(node, outermost, tested),
        };
        nodes.into_iter().filter_map(bind).flatten().collect()
    }

    fn bind_if(&mut self, node: &Node, outermost: &Node, tested: &[usize]) -> Option<Rule> {
        let fields = Fields::check(node, "an `if` rule", IF_RULE, &mut self.binder.findings)?;
        self.binder.reads = tested.to_vec();
        let condition = Condition::bind_all(self.binder, fields.place("if"));
        let (tested, before) = (self.binder.reads.clone(), self.uses.len());
        let [then, otherwise] = ["rules", "else_rules"].map(|key| {
            fields
                .get(key)
                .map(|rules| self.bind_series(rules, Some(outermost), &tested))
                .unwrap_or_default()
        });
        let targets = self.uses[before..].iter().map(|it| it.position).collect();
        Some(Rule::If {
            condition: condition?,
            then,
            otherwise,
            targets,
        })
    }

    fn bind_columns(
        &mut self,
        node: &Node,
        outermost: Option<&Node>,
        tested: &[usize],
    ) -> Option<Vec<Rule>> {
        let fields = Fields::check(node, "a rule", COLUMN_RULE, &mut self.binder.findings)?;
        let is_wildcard = fields.text("column") == Some("*");
        let columns = match self.binder.schema.clone().filter(|_| is_wildcard) {
            Some(schema) => {
                let open = schema
                    .range(ColumnKind::Regular)
                    .filter(|position| !self.exempt.contains(position));
                open.map(|position| (position, Some(schema.columns[position].ty.clone())))
                    .collect()
            }
            // A misspelt column's masks are still checked.
            None => vec![
                self.binder
                    .column(fields.place("column"))
                    .unwrap_or((usize::MAX, None)),
            ],
        };
        let mut rules = Vec::new();
        for column in columns {
            self.named.push(column.0);
            self.binder.reads = tested.to_vec();
            let before = self.binder.findings.len();
            rules.extend(
                self.bind_column(fields, column.clone(), outermost, is_wildcard)
                    .map(Rule::Column),
            );
            if let (true, Some(schema)) = (is_wildcard, &self.binder.schema) {
                for finding in &mut self.binder.findings[before..] {
                    finding.message += &format!(
                        " (column `{}`, through \"*\")",
                        schema.columns[column.0].name
                    );
                }
            }
        }
        Some(rules)
    }

    fn bind_column(
        &mut self,
        fields: Fields<'_>,
        column: (usize, Option<CqlType>),
        outermost: Option<&Node>,
        is_wildcard: bool,
    ) -> Option<ColumnRule> {
        let (binder, node, (position, ty)) = (&mut *self.binder, fields.node, column.clone());
        let column_name = match &binder.schema {
            Some(schema) => schema
                .columns
                .get(position)
                .map(|column| column.name.clone()),
            None => fields
                .text("column")
                .and_then(|text| name::parse(text).ok()),
        };
        binder.start_rule(column_name, ty.clone());

        let tested = binder.reads.len();
        let mask = binder.column_masks(fields.place("masks"));
        let is_fixed = binder.names == ["from_fixed"];
        let read_by_masks = binder.reads.len();

        // Whether two columns join is judged by their own masks, so what the fallback reads is kept apart.
        let hashed = node.get("hash_columns").or(self.task.get("hash_columns"));
        let fallback = fields
            .get("fallback_masks")
            .map(|masks| Fallback::bind(binder, masks, hashed, &column));
        let read_by_fallback = binder.reads.split_off(read_by_masks);

        let hash_columns = hashed.map_or(Some(Vec::new()), |list| {
            HashColumn::bind_all(binder, list, &column)
        });
        let skipped = node
            .get("skip")
            .map(|list| (list, false))
            .or(self.skip_defaults.map(|list| (list, true)));
        let skip = skipped.map_or(Some(Vec::new()), |(list, are_defaults)| {
            Test::bind_skips(binder, list, ty.as_ref(), are_defaults)
        });
        let (mask, mut hash_columns, skip) = (
            mask.filter(|_| position != usize::MAX)?,
            hash_columns?,
            skip?,
        );
        let fallback = match fallback {
            Some(bound) => Some(bound?),
            None => None,
        };
        if mask.one_to_one || is_fixed {
            hash_columns.clear();
            binder.reads.truncate(read_by_masks);
        }
        let is_by_value = binder.reads[tested..].iter().all(|read| *read == position)
            && !(mask.generates && hash_columns.is_empty());
        let mut mapping = blake3::Hasher::new();
        fields
            .place("masks")
            .fingerprint(mapping.update(&[hash_columns.len() as u8]));
        binder.reads.extend(read_by_fallback);
        self.uses.push(Use {
            position,
            node: node.clone(),
            outermost: outermost.unwrap_or(node).clone(),
            reads: binder
                .reads
                .iter()
                .copied()
                .filter(|read| *read != position)
                .collect(),
            masks: binder.names.clone(),
            keeps: mask.keeps(),
            is_wildcard,
            is_conditional: outermost.is_some() || self.task.get("where").is_some(),
            mapping: is_by_value.then(|| mapping.finalize()),
        });
        let keeps_write_time = fields.word("write_time") == Some("keep");
        Some(ColumnRule {
            position,
            mask,
            hash_columns,
            fallback,
            skip,
            keeps_write_time,
            is_wildcard,
        })
    }
}

impl Fallback {
    fn bind(
        binder: &mut Binder<'_>,
        masks: &Node,
        hashed: Option<&Node>,
        column: &(usize, Option<CqlType>),
    ) -> Option<Self> {
        let mask = binder.column_masks(masks)?;
        let hash_columns = match hashed {
            Some(list) if !mask.one_to_one => HashColumn::bind_all(binder, list, column)?,
            _ => Vec::new(),
        };
        Some(Self { mask, hash_columns })
    }
}
