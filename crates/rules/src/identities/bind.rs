//! Binds a ruleset's identities to the schema, and works out how far the subset and `exempt` reach.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use cassmask_model::{
    Finding,
    cql::{CqlType, TableName, TableSchema, Value, name},
    secret::Secret,
    suggest,
};

use super::{
    comparison::{Comparison, Folding, ValueKey, are_comparable, is_uuid},
    job::{Choice, Identities, Identity},
    site::Site,
    table::{IdentityColumn, TableIdentities},
};
use crate::{
    masks::{Binder, column_masks, constant},
    ruleset::{DeclaredColumn, DeclaredIdentity, Exempt, Ruleset, Subset, SubsetSize},
    yaml::{Node, Place},
};

/// Gives one entry for each of the schemas, in their order. A missing table is the caller's to
/// report.
pub fn bind(
    ruleset: &Ruleset,
    schemas: &[&Arc<TableSchema>],
    secret: &Secret,
    findings: &mut Vec<Finding>,
) -> Vec<TableIdentities> {
    let mut binder = IdentityBinder {
        ruleset,
        schemas,
        columns: Vec::new(),
        list: Vec::new(),
        findings,
    };
    for declared in &ruleset.identities.list {
        binder.bind_identity(declared, secret);
    }

    let rules = &ruleset.identities;
    let subset = rules
        .subset
        .as_ref()
        .and_then(|rule| binder.bind_subset(rule));
    let exempt = rules
        .exempt
        .as_ref()
        .and_then(|rule| binder.bind_exempt(rule));
    let job = Arc::new(Identities {
        list: binder.list,
        subset,
        exempt,
        ..Identities::default()
    });

    let mut by_table = BTreeMap::<&TableName, Vec<IdentityColumn>>::new();
    for (schema, column) in binder.columns {
        by_table.entry(&schema.name).or_default().push(column);
    }
    let of_table = |schema: &&Arc<TableSchema>| TableIdentities {
        job: job.clone(),
        schema: Arc::clone(schema),
        columns: by_table.remove(&schema.name).unwrap_or_default(),
    };
    schemas.iter().map(of_table).collect()
}

/// Binds the identities' masks only for the findings that this gives.
pub fn bind_masks_without_schema(binder: &mut Binder<'_>, ruleset: &Ruleset) {
    for identity in &ruleset.identities.list {
        for key in ["masks", "fallback_masks"] {
            if let Some(masks) = identity.node.get(key).filter(|node| !node.is_null()) {
                binder.start_rule(None, None);
                column_masks(binder, masks);
            }
        }
    }
}

type BoundColumn<'a> = (&'a TableSchema, IdentityColumn);

struct IdentityBinder<'a, 'f> {
    ruleset: &'a Ruleset,
    schemas: &'a [&'a Arc<TableSchema>],
    columns: Vec<BoundColumn<'a>>,
    list: Vec<Identity>,
    findings: &'f mut Vec<Finding>,
}

impl<'a> IdentityBinder<'a, '_> {
    fn bind_identity(&mut self, declared: &DeclaredIdentity, secret: &Secret) {
        let index = self.list.len();
        for (number, column) in declared.columns.iter().enumerate() {
            let mut schemas = self.schemas.iter();
            let Some(schema) = schemas.find(|schema| schema.name == column.table) else {
                continue;
            };
            match self.bind_column(schema, column, index, number == 0) {
                Ok(bound) => self.columns.push((schema, bound)),
                Err(finding) => self.findings.push(finding),
            }
        }

        let has_uuid_column = self.of(index).any(|(_, column)| is_uuid(&column.site.ty));
        self.list.push(Identity {
            name: declared.name.clone(),
            comparison: Comparison {
                secret_key: secret.derive(&["identity"]),
                index,
                folding: Folding::of(declared.masks(), has_uuid_column),
            },
            has_masks: declared.masks().is_some(),
            is_cut: false,
            is_gathered: false,
            may_be_exempt: false,
        });
    }

    fn bind_column(
        &self,
        schema: &TableSchema,
        declared: &DeclaredColumn,
        identity: usize,
        is_home: bool,
    ) -> Result<IdentityColumn, Finding> {
        let node = &declared.node;
        let shown = name::show(&declared.column);
        let Some(position) = schema.position(&declared.column) else {
            let known = schema.columns.iter().map(|column| column.name.as_str());
            let finding = node.error(format!("column `{shown}` is not in {}", schema.name));
            return Err(finding.hint(suggest::name_hint(&declared.column, known)));
        };

        let home_type = self.home(identity).map(|(_, home)| &home.site.ty);
        let column_type = &schema.columns[position].ty;
        let site = Site::bind(column_type, &declared.path, home_type, node)?;
        if let Some(home_type) = home_type
            && !are_comparable(home_type, &site.ty)
        {
            return Err(incomparable(node, &site.ty, home_type));
        }

        let is_same =
            |other: &&IdentityColumn| other.position == position && other.site.overlaps(&site);
        if let Some(other) = self.in_table(&schema.name).find(is_same) {
            let message = format!("column `{shown}` of {} is listed twice", schema.name);
            let hint = format!("a value names one identity; see {}", other.node.place);
            return Err(node.error(message).hint(hint));
        }

        Ok(IdentityColumn {
            identity,
            position,
            site,
            is_home,
            node: node.clone(),
        })
    }

    fn of(&self, identity: usize) -> impl Iterator<Item = &BoundColumn<'a>> {
        let columns = self.columns.iter();
        columns.filter(move |(_, column)| column.identity == identity)
    }

    fn in_table(&self, table: &TableName) -> impl Iterator<Item = &IdentityColumn> {
        let columns = self.columns.iter();
        let of_table = columns.filter(move |(schema, _)| schema.name == *table);
        of_table.map(|(_, column)| column)
    }

    /// None if the identity's first column is wrong.
    fn home(&self, identity: usize) -> Option<&BoundColumn<'a>> {
        self.of(identity).find(|(_, column)| column.is_home)
    }

    fn is_emptied(&self, table: &TableName) -> bool {
        let mut tasks = self.ruleset.tasks.iter();
        tasks.any(|task| task.table == *table && task.empties)
    }

    /// The home of the identity that `subset` or `exempt` names at `node`, which must keep its rows.
    fn home_with_rows(&mut self, identity: usize, node: &Node) -> Option<BoundColumn<'a>> {
        let (schema, column) = self.home(identity)?.clone();
        if self.is_emptied(&schema.name) {
            let name = &self.list[identity].name;
            let message = format!("{}, the home of `{name}`, is emptied", schema.name);
            let hint = "put a column of another table first, or remove the `truncate_table` task";
            self.findings.push(node.error(message).hint(hint));
            return None;
        }
        Some((schema, column))
    }

    fn bind_values(&mut self, home: &IdentityColumn, nodes: &[Node]) -> HashMap<ValueKey, Place> {
        let identity = &self.list[home.identity];
        let ty = &home.site.ty;

        let mut keys = HashMap::new();
        for node in nodes {
            let bytes = constant(node).encode(ty);
            let problem = match bytes.and_then(|bytes| Value::decode(ty, bytes.as_deref())) {
                Ok(value) if value.is_blank() => "null or empty, which names nothing".to_owned(),
                Ok(value) => {
                    keys.insert(identity.comparison.key(&value), node.place.clone());
                    continue;
                }
                Err(error) => error.to_string(),
            };

            let hint = format!("list values of the first column of `{}`", identity.name);
            let finding = node.error(format!("this value is {problem}"));
            self.findings.push(finding.hint(hint));
        }
        keys
    }

    fn bind_exempt(&mut self, exempt: &Exempt) -> Option<(usize, HashMap<ValueKey, Place>)> {
        let (schema, home) = self.home_with_rows(exempt.identity, &exempt.node)?;

        let columns = self.in_table(&schema.name);
        let reached: Vec<usize> = columns.map(|column| column.identity).collect();
        for identity in reached {
            self.list[identity].may_be_exempt = true;
        }
        Some((exempt.identity, self.bind_values(&home, &exempt.values)))
    }

    fn bind_subset(&mut self, subset: &Subset) -> Option<(usize, Choice)> {
        let (schema, home) = self.home_with_rows(subset.identity, &subset.node)?;

        for identity in self.cut_identities(subset.identity) {
            // Nothing asks for the values of an identity that only its home names.
            let is_named_elsewhere = self.of(identity).count() > 1;
            self.list[identity].is_cut = true;
            self.list[identity].is_gathered = is_named_elsewhere;
        }
        if !self.may_lose_chosen_rows(schema, &home) {
            self.list[subset.identity].is_gathered = false;
        }

        let choice = match &subset.size {
            SubsetSize::Percent(percent) => {
                Choice::Share((percent / 100.0 * u64::MAX as f64) as u64)
            }
            SubsetSize::Values(nodes) => {
                Choice::Listed(self.bind_values(&home, nodes).into_keys().collect())
            }
        };
        Some((subset.identity, choice))
    }

    /// The subset's identity, and each one whose home table names one of these.
    fn cut_identities(&self, of_subset: usize) -> BTreeSet<usize> {
        let mut cut = BTreeSet::from([of_subset]);
        loop {
            let is_reached = |(schema, column): &&BoundColumn<'_>| {
                let mut in_table = self.in_table(&schema.name);
                column.is_home
                    && !cut.contains(&column.identity)
                    && !self.is_emptied(&schema.name)
                    && in_table.any(|other| cut.contains(&other.identity))
            };
            let Some((_, home)) = self.columns.iter().find(is_reached) else {
                return cut;
            };
            cut.insert(home.identity);
        }
    }

    /// Whether the subset's home table can lose the row of a value that was chosen. The value is
    /// then cut too, or other rows would point at nothing.
    fn may_lose_chosen_rows(&mut self, schema: &TableSchema, home: &IdentityColumn) -> bool {
        let is_reference_in_key = |column: &&IdentityColumn| {
            let is_cut = self.list[column.identity].is_cut;
            is_cut && !column.is_home && schema.columns[column.position].is_key()
        };
        let in_key = self.in_table(&schema.name).filter(is_reference_in_key);
        let warnings: Vec<_> = in_key
            .map(|column| reference_in_key(schema, column))
            .collect();

        let mut tasks = self.ruleset.tasks.iter();
        let drops_rows = tasks.any(|task| task.table == schema.name && task.drops_others());
        let may_lose_rows = drops_rows || !warnings.is_empty() || !home.site.steps.is_empty();

        self.findings.extend(warnings);
        may_lose_rows
    }
}

fn incomparable(node: &Node, ty: &CqlType, home_type: &CqlType) -> Finding {
    let message = format!("this column holds {ty}, but the identity's first holds {home_type}");
    let hint = if ty.is_nested() {
        "name the field that holds the value, like `orders.buyer.id`"
    } else {
        "the types must be the same, or be integers and text, or UUIDs and text"
    };
    node.error(message).hint(hint)
}

fn reference_in_key(schema: &TableSchema, column: &IdentityColumn) -> Finding {
    let message = format!(
        "`{}` is in the key of {} and cannot become null, so the subset also loses the rows \
         where it names something that was cut",
        name::show(&schema.columns[column.position].name),
        schema.name
    );
    let hint = "make the home a table with one row for each value, if there is one";
    Finding::warning(message).at(&column.node.place).hint(hint)
}
