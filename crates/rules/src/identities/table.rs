//! What the identities mean for the rows of one table.

use std::{collections::HashSet, sync::Arc};

use cassmask_model::{
    cql::{ColumnKind, TableSchema, Value, name},
    row::{Cell, Row},
};

use super::{
    comparison::ValueKey,
    job::{Identities, Identity, IdentityError},
    site::{Edit, Site},
};
use crate::{masks::MaskError, yaml::Node};

/// A column, or a part of one, that names an identity.
#[derive(Clone)]
pub struct IdentityColumn {
    /// The identity's place in the ruleset.
    pub identity: usize,
    pub position: usize,
    pub site: Site,
    pub(super) is_home: bool,
    pub(crate) node: Node,
}

/// What one row of a home table means for the subset.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct HomeRow {
    /// The values that stay if the row does.
    pub gives: Vec<ValueKey>,
    /// The row stays if all of these do.
    pub needs: Vec<ValueKey>,
}

pub struct TableIdentities {
    pub job: Arc<Identities>,
    pub(super) schema: Arc<TableSchema>,
    /// In the ruleset's order.
    pub columns: Vec<IdentityColumn>,
}

impl TableIdentities {
    fn identity(&self, column: &IdentityColumn) -> &Identity {
        &self.job.list[column.identity]
    }

    pub fn name_of(&self, column: &IdentityColumn) -> &str {
        &self.identity(column).name
    }

    /// Whether the column's identity has `masks` of its own.
    pub fn is_masked(&self, column: &IdentityColumn) -> bool {
        self.identity(column).has_masks
    }

    pub fn may_be_exempt(&self, column: &IdentityColumn) -> bool {
        self.identity(column).may_be_exempt
    }

    pub fn at(&self, position: usize) -> impl Iterator<Item = &IdentityColumn> {
        let columns = self.columns.iter();
        columns.filter(move |column| column.position == position)
    }

    /// The positions of the columns that hold nothing but an identity's values. They are decided.
    pub(crate) fn whole_columns(&self) -> impl Iterator<Item = usize> {
        let columns = self.columns.iter();
        let whole = columns.filter(|column| column.site.is_whole_column());
        whole.map(|column| column.position)
    }

    /// The positions of the columns that the identities' own masks change.
    pub(crate) fn masked_columns(&self) -> impl Iterator<Item = usize> {
        let masked = self.columns.iter().filter(|column| self.is_masked(column));
        masked.map(|column| column.position)
    }

    /// Whether the subset can leave out rows of the table.
    pub fn is_cut(&self) -> bool {
        self.cut_columns().next().is_some()
    }

    pub fn has_exempt_values(&self) -> bool {
        self.columns.iter().any(|column| self.may_be_exempt(column))
    }

    /// Whether the rows must be read with `exempt_keys` before any table is masked.
    pub fn is_home_of_exempt(&self) -> bool {
        self.home_of_exempt().is_some()
    }

    /// Whether the rows must be read with `home_row` before any table is masked.
    pub fn is_home_of_gathered(&self) -> bool {
        let mut columns = self.columns.iter();
        columns.any(|column| column.is_home && self.identity(column).is_gathered)
    }

    fn cut_columns(&self) -> impl Iterator<Item = &IdentityColumn> {
        let columns = self.columns.iter();
        columns.filter(|column| self.identity(column).is_cut)
    }

    fn home_of_exempt(&self) -> Option<&IdentityColumn> {
        let (identity, _) = self.job.exempt.as_ref()?;
        let mut columns = self.columns.iter();
        columns.find(|column| column.is_home && column.identity == *identity)
    }

    fn values(&self, column: &IdentityColumn, cell: &Cell) -> Result<Vec<Value>, IdentityError> {
        let values = column.site.values(cell);
        values.map_err(|source| self.unreadable(column, source))
    }

    fn keys(&self, column: &IdentityColumn, row: &Row) -> Result<Vec<ValueKey>, IdentityError> {
        let values = self.values(column, &row.cells[column.position])?;
        let key_of = |value| self.job.key(column.identity, value);
        Ok(values.iter().map(key_of).collect())
    }

    fn unreadable(&self, column: &IdentityColumn, source: MaskError) -> IdentityError {
        let column = name::show(&self.schema.columns[column.position].name);
        IdentityError::Unreadable { column, source }
    }

    /// Whether the row is the home of a value that `exempt` lists.
    pub fn is_exempt(&self, row: &Row) -> Result<bool, IdentityError> {
        let (Some(home), Some((_, listed))) = (self.home_of_exempt(), &self.job.exempt) else {
            return Ok(false);
        };
        let keys = self.keys(home, row)?;
        Ok(keys.iter().any(|key| listed.contains_key(key)))
    }

    /// The values that this row makes exempt: those in each identity's first column of the table.
    /// A later column, such as `referred_by`, names someone else.
    pub fn exempt_keys(&self, row: &Row) -> Result<Vec<ValueKey>, IdentityError> {
        let mut keys = Vec::new();
        if !self.is_exempt(row)? {
            return Ok(keys);
        }

        for columns in self.columns.chunk_by(|a, b| a.identity == b.identity) {
            keys.extend(self.keys(&columns[0], row)?);
        }
        Ok(keys)
    }

    /// Whether a row stays by its own value, and gives up its references to what was cut.
    fn stays_by_itself(&self, row: &Row) -> Result<bool, IdentityError> {
        let is_subset_home =
            |column: &IdentityColumn| column.is_home && self.job.is_of_subset(column.identity);
        Ok(self.columns.iter().any(is_subset_home) || self.is_exempt(row)?)
    }

    /// The columns that must name nothing that was cut, for the row to stay.
    fn deciding(&self, row: &Row) -> Result<impl Iterator<Item = &IdentityColumn>, IdentityError> {
        let stays_by_itself = self.stays_by_itself(row)?;

        Ok(self.cut_columns().filter(move |column| {
            if !stays_by_itself {
                true
            } else if column.is_home {
                self.job.is_of_subset(column.identity)
            } else {
                // A key cannot become null.
                self.schema.columns[column.position].is_key()
            }
        }))
    }

    /// Whether the subset leaves the row out. A regular row must show its partition's static cells.
    pub fn cuts(&self, row: &Row) -> Result<bool, IdentityError> {
        if !self.is_cut() {
            return Ok(false);
        }

        for column in self.deciding(row)? {
            for value in self.values(column, &row.cells[column.position])? {
                if !self.job.stays(column.identity, &value)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// None for a row that gives no value, or that names a value which the subset does not choose.
    pub fn home_row(&self, row: &Row) -> Result<Option<HomeRow>, IdentityError> {
        let mut home_row = HomeRow::default();
        for column in self.deciding(row)? {
            for key in self.keys(column, row)? {
                if !self.job.is_chosen(column.identity, key)? {
                    return Ok(None);
                }
                if !column.is_home && self.identity(column).is_gathered {
                    home_row.needs.push(key);
                }
            }
        }

        for column in self.cut_columns() {
            if column.is_home && self.identity(column).is_gathered {
                home_row.gives.extend(self.keys(column, row)?);
            }
        }
        Ok((!home_row.gives.is_empty()).then_some(home_row))
    }

    /// In a row that stays by its own value, removes the references to what was cut.
    pub(crate) fn clear_references(&self, row: &mut Row) -> Result<(), IdentityError> {
        if !self.is_cut() || !self.stays_by_itself(row)? {
            return Ok(());
        }

        for column in self.cut_columns() {
            if column.is_home || self.schema.columns[column.position].is_key() {
                continue;
            }

            let cell = &mut row.cells[column.position];
            let mut cut = HashSet::new();
            for value in self.values(column, cell)? {
                if !self.job.stays(column.identity, &value)? {
                    cut.insert(self.job.key(column.identity, &value));
                }
            }
            if cut.is_empty() {
                continue;
            }

            let mut remove_cut = |value| {
                let is_cut = cut.contains(&self.job.key(column.identity, &value));
                Ok(if is_cut { Edit::Remove } else { Edit::Keep })
            };
            let removed = column.site.remove(cell, &mut remove_cut);
            removed.map_err(|source| self.unreadable(column, source))?;
        }
        Ok(())
    }

    /// The row's exempt values, each with its column's position.
    pub(crate) fn exempt_values(&self, row: &Row) -> Result<Vec<(usize, Value)>, IdentityError> {
        let mut exempt = Vec::new();
        for column in &self.columns {
            if !self.may_be_exempt(column) {
                continue;
            }
            self.job.exempt_values()?;

            for value in self.values(column, &row.cells[column.position])? {
                if self.job.is_exempt(column.identity, &value) {
                    exempt.push((column.position, value));
                }
            }
        }
        Ok(exempt)
    }

    /// Whether the rules of tasks leave this column alone in an exempt home row.
    pub(crate) fn spares(&self, position: usize, cell: &Cell) -> bool {
        if self
            .at(position)
            .any(|column| column.site.is_whole_column())
        {
            // The value decides, since it may name someone who is not exempt.
            return cell.size() == 0;
        }

        // Rows that are not exempt may share the partition, which must get one key.
        let is_partition_key = self.schema.columns[position].kind == ColumnKind::Partition;
        let shares_partition = self.home_of_exempt().is_some_and(|home| {
            let kind = self.schema.columns[home.position].kind;
            let is_per_row = matches!(kind, ColumnKind::Clustering | ColumnKind::Regular);
            is_per_row && !self.schema.clustering().is_empty()
        });
        !(is_partition_key && shares_partition)
    }

    /// The identity whose values are the column's own, and not elements or fields of them.
    fn of_whole_value(&self, position: usize) -> Option<&IdentityColumn> {
        self.at(position)
            .find(|column| column.site.steps.is_empty())
    }

    /// Whether the cell's value as a whole is an identity's.
    pub(crate) fn is_whole_value(&self, position: usize) -> bool {
        self.of_whole_value(position).is_some()
    }

    /// Moves the result of a task's one-to-one mask off the exempt values of its column.
    pub(crate) fn step_past_exempt(
        &self,
        position: usize,
        masked: Value,
        mask: impl Fn(Value) -> Result<Value, MaskError>,
    ) -> Result<Value, MaskError> {
        let Some(column) = self.of_whole_value(position) else {
            return Ok(masked);
        };
        let is_exempt = |value: &Value| self.job.is_exempt(column.identity, value);
        self.job.step_past_exempt(is_exempt, masked, mask)
    }

    /// Fails if a task's rule has changed values inside a cell that only their identity may change.
    /// The rule may remove them.
    pub(crate) fn check_inner_values(
        &self,
        position: usize,
        old: &Cell,
        new: &Cell,
    ) -> Result<(), IdentityError> {
        for column in self.at(position) {
            let is_guarded = self.is_masked(column) || self.may_be_exempt(column);
            if !is_guarded || column.site.steps.is_empty() {
                continue;
            }

            let old_values = self.values(column, old)?;
            let new_values = self.values(column, new)?;
            if old_values != new_values && !new_values.iter().all(|new| old_values.contains(new)) {
                return Err(IdentityError::ChangedByRule {
                    column: name::show(&self.schema.columns[position].name),
                    identity: self.name_of(column).to_owned(),
                });
            }
        }
        Ok(())
    }
}
