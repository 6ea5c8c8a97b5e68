//! Applies a table's plan to the rows of one token range, in their order.

use std::sync::Arc;

use cassmask_model::{
    cql::{Column, ColumnKind, CqlType, TableSchema, Value, name},
    hash::{self, Required, RowHash},
    row::{Cell, Expiry, Layout, Marker, Row, RowKind, Scanned, WriteTime},
    vint,
};

use super::{cell::CellMasker, error::RowError, exemptions::Exemptions};
use crate::{
    leaks::{Originals, SearchKey},
    masks::SearchContext,
    plan::{TablePlan, fields::RuleUse, rule::Rule},
};

pub struct Masked {
    pub row: Row,
    /// A rule applied to the row.
    pub selected: bool,
    /// Some value differs from the original.
    pub changed: bool,
    /// The partition key is masked, and this is the first row of its original partition.
    pub opens_masked_partition: bool,
    /// The row is the home of a value that `exempt` lists.
    pub is_exempt: bool,
    /// The values that pass unmasked because they are exempt, each with its column's position. One
    /// may be an element or a field of a cell whose other values are masked.
    pub exempt_values: Vec<(usize, Value)>,
}

/// What the earlier rows of a partition have settled for the later ones.
struct Partition {
    original_key: Vec<Cell>,
    masked_key: Vec<Cell>,
    /// The expiry of the longest-lived row.
    expires: Expiry,
}

pub struct Masker {
    plan: Arc<TablePlan>,
    layout: Layout,
    /// The run's write time.
    written: WriteTime,
    masks_partition_key: bool,
    masks_key: bool,
    partition: Option<Partition>,
    /// A buffer that is reused, so that no row allocates one.
    buffer: Vec<u8>,
    search: Option<SearchContext>,
    /// What became of each rule in the last row.
    uses: Vec<RuleUse>,
    is_dry: bool,
    keeps_time_windows: bool,
    /// A hash of each masked primary key and partition key. If any repeats, rows would merge.
    pub key_marks: Vec<RowHash>,
}

impl Masker {
    pub fn new(plan: Arc<TablePlan>, written: WriteTime) -> Self {
        Self {
            layout: Layout::of(&plan.schema),
            written,
            masks_partition_key: plan.masks_any(ColumnKind::Partition),
            masks_key: plan.masks_key(),
            partition: None,
            buffer: Vec::new(),
            search: None,
            uses: vec![RuleUse::Passed; plan.fields.rule_count],
            is_dry: false,
            keeps_time_windows: false,
            key_marks: Vec::new(),
            plan,
        }
    }

    /// Gives `scrub` the originals to look for.
    pub fn with_originals(mut self, key: &SearchKey, originals: Arc<dyn Originals>) -> Self {
        self.search = Some(SearchContext::new(key, originals));
        self
    }

    /// A masker that only finds out which rules apply to each row.
    pub fn dry(self) -> Self {
        Self {
            is_dry: true,
            masks_key: false,
            ..self
        }
    }

    /// A masker for SSTables, which show colliding keys when they are sorted. In a table with time windows, masked
    /// cells get the newest write time of their row, which so stays in its window.
    pub fn for_files(self) -> Self {
        Self {
            masks_key: false,
            keeps_time_windows: self.plan.schema.time_windowed,
            ..self
        }
    }

    pub fn uses(&self) -> &[RuleUse] {
        &self.uses
    }

    /// Returns None for a static row that is left with no cells. The caller leaves out the rows that
    /// the plan drops or its identities cut.
    pub fn mask(&mut self, scanned: &Scanned) -> Result<Option<Masked>, RowError> {
        let original = &scanned.row;
        let key = self.layout.partition.clone();
        let partition = self
            .partition
            .take()
            .filter(|partition| partition.original_key == original.cells[key.clone()]);

        // A static row has the key that the partition's last row was given.
        if !original.is_static() || partition.is_none() {
            self.uses.fill(RuleUse::Passed);
        }

        if self.keeps_time_windows {
            self.written = self.newest_write_time(original).unwrap_or(self.written);
        }
        let opens_masked_partition = self.masks_partition_key && partition.is_none();

        let mut row = original.clone();
        self.plan.identities.clear_references(&mut row)?;
        let exemptions = Exemptions::of(&self.plan.identities, original)?;

        let selected = self.mask_cells(scanned, &exemptions, partition.as_ref(), &mut row)?;
        if let Some(partition) = &partition
            && partition.masked_key != row.cells[key]
        {
            return Err(RowError::SplitPartition);
        }

        if self.masks_key {
            self.hash_key(&row, partition.is_none());
        }
        self.remember_partition(partition, original, &row);
        let changed = self.has_changed(original, &row);
        self.prepare_for_writing(&mut row);

        if row.is_static() && self.layout.longest_lived(&row).is_none() {
            return Ok(None);
        }
        Ok(Some(Masked {
            row,
            selected,
            changed,
            opens_masked_partition,
            is_exempt: exemptions.is_home_row,
            exempt_values: exemptions.values,
        }))
    }

    fn newest_write_time(&self, row: &Row) -> Option<WriteTime> {
        let of_marker = match row.kind {
            RowKind::Regular(Marker::Present { written, .. }) => Some(written),
            RowKind::Regular(Marker::Absent | Marker::Unknown) | RowKind::Static => None,
        };
        let cells = &row.cells[self.layout.own(row)];
        cells
            .iter()
            .flat_map(Cell::write_times)
            .chain(of_marker)
            .max()
    }

    /// Returns whether any rule applied.
    fn mask_cells(
        &mut self,
        scanned: &Scanned,
        exemptions: &Exemptions,
        partition: Option<&Partition>,
        row: &mut Row,
    ) -> Result<bool, RowError> {
        if !row.is_static() {
            let kinds = [
                ColumnKind::Partition,
                ColumnKind::Clustering,
                ColumnKind::Regular,
            ];
            return self.mask_columns(&kinds, scanned, exemptions, row);
        }

        // Static cells are masked after the key, which a partition without rows has not had masked yet.
        let mut applied = false;
        if let Some(partition) = partition {
            row.cells[self.layout.partition.clone()].clone_from_slice(&partition.masked_key);
            row.expires = self.layout.longest_lived(row).unwrap_or(partition.expires);
        } else {
            applied = self.mask_columns(&[ColumnKind::Partition], scanned, exemptions, row)?;
        }
        applied |= self.mask_columns(&[ColumnKind::Static], scanned, exemptions, row)?;
        Ok(applied)
    }

    /// Applies every task that selects the row, to the columns of these kinds. Returns whether any rule applied.
    fn mask_columns(
        &mut self,
        kinds: &[ColumnKind],
        scanned: &Scanned,
        exemptions: &Exemptions,
        row: &mut Row,
    ) -> Result<bool, RowError> {
        let mut cells = CellMasker {
            layout: &self.layout,
            written: self.written,
            original: &scanned.row,
            identities: &self.plan.identities,
            exemptions,
            material: &mut self.buffer,
            search: self.search.as_ref(),
            uses: &mut self.uses,
            is_dry: self.is_dry,
        };

        let mut applied = false;
        for pass in &self.plan.passes {
            let is_selected = pass.filter.is_none_or(|bit| scanned.is_selected_by(bit));
            if is_selected {
                applied |= apply_rules(&pass.rules, &self.plan.schema, kinds, &mut cells, row)?;
            }
        }
        Ok(applied)
    }

    /// Adds the key of a masked row to `key_marks`.
    pub fn hash_key(&mut self, row: &Row, opens_partition: bool) {
        let hashes_partition_key = opens_partition && self.masks_partition_key;

        self.buffer.clear();
        for position in self.layout.key(row) {
            let column = &self.plan.schema.columns[position];
            write_key_cell(column, &row.cells[position], &mut self.buffer);

            let ends_partition_key = position + 1 == self.layout.partition.end;
            let ends_primary_key = position + 1 == self.layout.clustering.end;
            if ends_primary_key || (ends_partition_key && hashes_partition_key) {
                let checksum = hash::checksum(&[0; 32], &self.buffer);
                self.key_marks
                    .push(RowHash::new(checksum, Required::Always));
            }
        }
    }

    fn remember_partition(&mut self, known: Option<Partition>, original: &Row, masked: &Row) {
        if !self.masks_partition_key && self.layout.statics.is_empty() {
            return;
        }

        let key = self.layout.partition.clone();
        let mut partition = known.unwrap_or_else(|| Partition {
            original_key: original.cells[key.clone()].to_vec(),
            masked_key: masked.cells[key].to_vec(),
            expires: masked.expires,
        });
        partition.expires = partition.expires.max(masked.expires);
        self.partition = Some(partition);
    }

    fn has_changed(&self, original: &Row, masked: &Row) -> bool {
        self.layout.key_and_own(masked).any(|position| {
            self.plan.columns[position].masked
                && !masked.cells[position].has_same_value(&original.cells[position])
        })
    }

    /// Leaves static cells to the static row, and gives elements the times that CQL did not show.
    fn prepare_for_writing(&self, row: &mut Row) {
        if !row.is_static() {
            row.cells[self.layout.statics.clone()].fill(Cell::Null);
        }

        for element in row.cells.iter_mut().flat_map(Cell::elements_mut) {
            let stamp = &mut element.stamp;
            stamp.written = stamp.written.or(Some(self.written));
            stamp.expires = stamp.expires.or_never();
        }
    }
}

/// Applies the rules for columns of these kinds, in order. Returns whether any applied.
fn apply_rules(
    rules: &[Rule],
    schema: &TableSchema,
    kinds: &[ColumnKind],
    cells: &mut CellMasker<'_>,
    row: &mut Row,
) -> Result<bool, RowError> {
    let mut applied = false;
    for rule in rules {
        match rule {
            Rule::Column(rule) => {
                let column = &schema.columns[rule.position];
                if kinds.contains(&column.kind) && !rule.mask.keeps() {
                    applied |= cells.apply(rule, column, row)?;
                }
            }
            Rule::If {
                condition,
                then,
                otherwise,
                targets,
            } => {
                let mut columns = targets.iter().map(|position| &schema.columns[*position]);
                let Some(target) = columns.find(|column| kinds.contains(&column.kind)) else {
                    continue;
                };

                let holds = condition
                    .holds(&cells.for_conditions(row))
                    .map_err(|source| RowError::Condition {
                        column: name::show(&target.name),
                        source,
                    })?;
                let branch = if holds { then } else { otherwise };
                applied |= apply_rules(branch, schema, kinds, cells, row)?;
            }
        }
    }
    Ok(applied)
}

/// Appends bytes that are equal for two cells if the server takes them for the same key.
fn write_key_cell(column: &Column, cell: &Cell, out: &mut Vec<u8>) {
    // As clustering keys, 1.0 and 1.00 are one row.
    if column.kind == ColumnKind::Clustering
        && column.ty == CqlType::Decimal
        && let Ok(Value::Decimal(number)) = Value::decode(&column.ty, cell.whole())
    {
        let normalized = Value::Decimal(number.normalized());
        vint::put_bytes(out, normalized.text().as_bytes());
    } else {
        vint::put_bytes(out, cell.whole().unwrap_or_default());
    }
}
