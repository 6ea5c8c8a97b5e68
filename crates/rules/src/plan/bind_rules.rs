//! Binds one task's rules to a table's columns.

use cassmask_model::cql::{ColumnKind, CqlType, name};

use super::{
    condition::{Condition, Test},
    operand::{BoundColumn, HashColumn},
    rule::{ColumnRule, Fallback, Rule, RuleSummary},
};
use crate::{
    masks::{Binder, column_masks},
    ruleset::{COLUMN_RULE, IF_RULE},
    yaml::{Fields, Node},
};

/// A map with one of these keys is a rule, and not a map of labelled rules.
const KEYWORDS: &[&str] = &["column", "if"];

/// The position given to a misspelt column, whose masks are still checked.
const UNKNOWN_POSITION: usize = usize::MAX;

pub struct BoundRules {
    pub rules: Vec<Rule>,
    pub summaries: Vec<RuleSummary>,
    /// The position of every column that a rule names, whether or not the rule is sound.
    pub named: Vec<usize>,
}

/// `kept` has the positions of the columns under `keep`. Mistakes go to the binder's findings.
pub fn bind_rules(
    binder: &mut Binder<'_>,
    task: &Node,
    skip_defaults: Option<&Node>,
    kept: Vec<usize>,
) -> BoundRules {
    let list = task.get("rules").unwrap_or(task);
    let mut rule_binder = RuleBinder {
        binder,
        task,
        skip_defaults,
        exempt: kept,
        summaries: Vec::new(),
        named: Vec::new(),
    };

    rule_binder.collect_names(list);
    rule_binder.exempt.extend(&rule_binder.named);
    let rules = rule_binder.bind_series(list, None, &[]);

    BoundRules {
        rules,
        summaries: rule_binder.summaries,
        named: rule_binder.named,
    }
}

struct RuleBinder<'a, 'b> {
    binder: &'a mut Binder<'b>,
    task: &'a Node,
    skip_defaults: Option<&'a Node>,
    /// The columns that `"*"` leaves out.
    exempt: Vec<usize>,
    summaries: Vec<RuleSummary>,
    named: Vec<usize>,
}

impl RuleBinder<'_, '_> {
    fn collect_names(&mut self, rules: &Node) {
        for rule in rules.series(KEYWORDS) {
            if let Some(column) = rule.get("column")
                && column.text() != Some("*")
                && !self.binder.warn_if_dropped(column)
                && let Some((position, _)) = self.binder.column(column)
            {
                self.named.push(position);
            }

            for key in ["rules", "else_rules"] {
                if let Some(inner) = rule.get(key) {
                    self.collect_names(inner);
                }
            }
        }
    }

    /// `outermost` is the top-level `if` around the rules, and `tested` has the columns that the
    /// conditions around them read.
    fn bind_series(
        &mut self,
        list: &Node,
        outermost: Option<&Node>,
        tested: &[usize],
    ) -> Vec<Rule> {
        let nodes = list.series(KEYWORDS);
        if nodes.is_empty() && outermost.is_none() {
            let finding = list
                .error("`rules` is empty")
                .hint("to leave a table as it is, list it under `keep`");
            self.binder.findings.push(finding);
        }

        let mut rules = Vec::new();
        for node in nodes {
            if node.get("if").is_none() {
                rules.extend(self.bind_columns(node, outermost, tested));
            } else if let Some(rule) = self.bind_if(node, outermost.unwrap_or(node), tested) {
                rules.push(rule);
            }
        }
        rules
    }

    fn bind_if(&mut self, node: &Node, outermost: &Node, tested: &[usize]) -> Option<Rule> {
        let fields = Fields::check(node, "an `if` rule", IF_RULE, &mut self.binder.findings)?;

        self.binder.reads = tested.to_vec();
        let condition = Condition::bind_all(self.binder, fields.place("if"));
        let tested = self.binder.reads.clone();

        // The branches are bound even if the condition is wrong, so that their mistakes show too.
        let first_summary = self.summaries.len();
        let mut bind_branch = |key| match fields.get(key) {
            Some(rules) => self.bind_series(rules, Some(outermost), &tested),
            None => Vec::new(),
        };
        let then = bind_branch("rules");
        let otherwise = bind_branch("else_rules");
        let targets = self.summaries[first_summary..]
            .iter()
            .map(|rule| rule.position)
            .collect();

        Some(Rule::If {
            condition: condition?,
            then,
            otherwise,
            targets,
        })
    }

    /// Binds a rule once for each column that it covers.
    fn bind_columns(
        &mut self,
        node: &Node,
        outermost: Option<&Node>,
        tested: &[usize],
    ) -> Vec<Rule> {
        let Some(fields) = Fields::check(node, "a rule", COLUMN_RULE, &mut self.binder.findings)
        else {
            return Vec::new();
        };

        let mut rules = Vec::new();
        for column in self.covered_columns(fields) {
            let (position, _) = column;
            self.named.push(position);
            self.binder.reads = tested.to_vec();

            let first_finding = self.binder.findings.len();
            if let Some(rule) = self.bind_column(fields, &column, outermost) {
                rules.push(Rule::Column(Box::new(rule)));
            }

            if is_wildcard(fields)
                && let Some(schema) = &self.binder.schema
            {
                let name = &schema.columns[position].name;
                for finding in &mut self.binder.findings[first_finding..] {
                    finding.message += &format!(" (column `{name}`, through \"*\")");
                }
            }
        }
        rules
    }

    fn covered_columns(&mut self, fields: Fields<'_>) -> Vec<BoundColumn> {
        if is_wildcard(fields)
            && let Some(schema) = &self.binder.schema
        {
            return schema
                .range(ColumnKind::Regular)
                .filter(|position| !self.exempt.contains(position))
                .map(|position| (position, Some(schema.columns[position].ty.clone())))
                .collect();
        }

        if self.binder.warn_if_dropped(fields.place("column")) {
            return Vec::new();
        }
        let column = self.binder.column(fields.place("column"));
        vec![column.unwrap_or((UNKNOWN_POSITION, None))]
    }

    fn bind_column(
        &mut self,
        fields: Fields<'_>,
        column: &BoundColumn,
        outermost: Option<&Node>,
    ) -> Option<ColumnRule> {
        let (position, ty) = column.clone();
        let column_name = self.column_name(fields, position);
        self.binder.start_rule(column_name, ty.clone());

        // `binder.reads` grows as the conditions, the masks and `hash_columns` are bound.
        let end_of_condition_reads = self.binder.reads.len();
        let mask = column_masks(self.binder, fields.place("masks"));
        let is_fixed = self.binder.names == ["from_fixed"];
        let end_of_mask_reads = self.binder.reads.len();

        // Whether two columns join is judged by their own masks, so what the fallback reads is
        // kept apart.
        let hash_list = fields
            .node
            .get("hash_columns")
            .or(self.task.get("hash_columns"));
        let fallback = fields
            .get("fallback_masks")
            .map(|masks| self.bind_fallback(masks, hash_list, column));
        let fallback_reads = self.binder.reads.split_off(end_of_mask_reads);

        let hash_columns = self.bind_hash_columns(hash_list, column);
        let skip = self.bind_skip(fields.node, ty.as_ref());

        // Every part has now reported its mistakes, so the first that failed may end the rule.
        if position == UNKNOWN_POSITION {
            return None;
        }
        let mut rule = ColumnRule {
            number: self.binder.number_rule(),
            position,
            mask: mask?,
            hash_columns: hash_columns?,
            fallback: match fallback {
                Some(bound) => Some(bound?),
                None => None,
            },
            skip: skip?,
            keeps_write_time: fields.word("write_time") == Some("keep"),
            is_wildcard: is_wildcard(fields),
            is_of_identity: false,
        };

        // These masks draw nothing from `hash_columns`.
        if rule.mask.one_to_one || is_fixed {
            rule.hash_columns.clear();
            self.binder.reads.truncate(end_of_mask_reads);
        }

        let mapping = mapping(
            &rule,
            fields.place("masks"),
            &self.binder.reads[end_of_condition_reads..],
        );
        self.binder.reads.extend(fallback_reads);
        self.add_summary(&rule, fields.node, outermost, mapping);
        Some(rule)
    }

    fn column_name(&self, fields: Fields<'_>, position: usize) -> Option<String> {
        match &self.binder.schema {
            Some(schema) => Some(schema.columns.get(position)?.name.clone()),
            None => name::parse(fields.text("column")?).ok(),
        }
    }

    fn bind_fallback(
        &mut self,
        masks: &Node,
        hash_list: Option<&Node>,
        column: &BoundColumn,
    ) -> Option<Fallback> {
        let mask = column_masks(self.binder, masks)?;
        let hash_columns = if mask.one_to_one {
            Vec::new()
        } else {
            self.bind_hash_columns(hash_list, column)?
        };
        Some(Fallback { mask, hash_columns })
    }

    fn bind_hash_columns(
        &mut self,
        list: Option<&Node>,
        column: &BoundColumn,
    ) -> Option<Vec<HashColumn>> {
        match list {
            Some(list) => HashColumn::bind_all(self.binder, list, column),
            None => Some(Vec::new()),
        }
    }

    fn bind_skip(&mut self, rule: &Node, ty: Option<&CqlType>) -> Option<Vec<Test>> {
        match (rule.get("skip"), self.skip_defaults) {
            (Some(list), _) => Test::bind_skips(self.binder, list, ty, false),
            (None, Some(defaults)) => Test::bind_skips(self.binder, defaults, ty, true),
            (None, None) => Some(Vec::new()),
        }
    }

    fn add_summary(
        &mut self,
        rule: &ColumnRule,
        node: &Node,
        outermost: Option<&Node>,
        mapping: Option<blake3::Hash>,
    ) {
        let mut reads = self.binder.reads.clone();
        reads.retain(|read| *read != rule.position);

        self.summaries.push(RuleSummary {
            number: rule.number,
            position: rule.position,
            node: node.clone(),
            outermost: outermost.unwrap_or(node).clone(),
            reads,
            digested: self.binder.digested.clone(),
            masks: self.binder.names.clone(),
            reaches: rule.mask.reaches.clone(),
            has_hash_columns: !rule.hash_columns.is_empty(),
            keeps: rule.mask.keeps(),
            is_wildcard: rule.is_wildcard,
            is_conditional: outermost.is_some() || self.task.get("where").is_some(),
            mapping,
        });
    }
}

fn is_wildcard(rule: Fields<'_>) -> bool {
    rule.text("column") == Some("*")
}

/// Identifies how a rule turns values into results. None if a result depends on the row.
fn mapping(rule: &ColumnRule, masks: &Node, reads: &[usize]) -> Option<blake3::Hash> {
    let reads_other_columns = reads.iter().any(|read| *read != rule.position);
    let draws_from_row_key = rule.mask.generates && rule.hash_columns.is_empty();
    if reads_other_columns || draws_from_row_key {
        return None;
    }

    let mut hasher = blake3::Hasher::new();
    hasher.update(&[rule.hash_columns.len() as u8]);
    masks.fingerprint(&mut hasher);
    Some(hasher.finalize())
}
