//! Applies a table's plan to the rows of one token range, in their order.

use std::sync::Arc;

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, ColumnKind, CqlType, TableSchema, Value, name},
    hash::{self, RowHash},
    row::{Cell, Element, Layout, NEVER, Row, Scanned, Stamp},
    vint,
};

use super::{
    TablePlan,
    operand::HashColumn,
    rule::{ColumnRule, Rule},
};
use crate::masks::{Context, Mask, MaskError};

/// Why a row cannot be masked. It never quotes a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RowError {
    #[error(
        "column `{column}` cannot be masked: {source}; the rule's `fallback_masks` can mask such values"
    )]
    Mask { column: String, source: MaskError },
    #[error("column `{column}` cannot be masked: {first}; and under `fallback_masks`, {second}")]
    Fallback {
        column: String,
        first: MaskError,
        second: MaskError,
    },
    #[error("the `if` for column `{column}` cannot be tested: {source}")]
    Condition { column: String, source: MaskError },
    #[error(
        "rows of one partition are given different partition keys; mask the key by its own value alone, in every row"
    )]
    SplitPartition,
    #[error("{0}")]
    Unfit(String),
}

pub struct Masked {
    pub row: Row,
    /// A rule applied to it.
    pub selected: bool,
    /// Some value differs from the original.
    pub changed: bool,
}

struct Partition {
    original: Vec<Cell>,
    masked: Vec<Cell>,
    /// When its longest-lived row goes.
    expires: u32,
}

/// The cell that a rule is masking.
struct Target<'a> {
    rule: &'a ColumnRule,
    column: &'a Column,
    /// The row as it was read, and as earlier rules left it.
    original: &'a Row,
    row: &'a Row,
}

pub struct Masker {
    plan: Arc<TablePlan>,
    layout: Layout,
    /// The run's write time.
    written: i64,
    masks_partition_key: bool,
    masks_key: bool,
    partition: Option<Partition>,
    material: Vec<u8>,
    /// One for each masked key and masked partition. If any repeats, rows would merge.
    pub key_marks: Vec<RowHash>,
}

impl Masker {
    pub fn new(plan: Arc<TablePlan>, written: i64) -> Self {
        let (masks_partition_key, masks_key) =
            (plan.masks_any(ColumnKind::Partition), plan.masks_key());
        let layout = Layout::of(&plan.schema);
        Self {
            plan,
            layout,
            written,
            masks_partition_key,
            masks_key,
            partition: None,
            material: Vec::new(),
            key_marks: Vec::new(),
        }
    }

    /// None for a static row with no cells.
    pub fn mask(
        &mut self,
        Scanned {
            row: original,
            selected,
        }: &Scanned,
    ) -> Result<Option<Masked>, RowError> {
        let (is_static, key) = (
            self.layout.is_static(original),
            self.layout.partition.clone(),
        );
        let known = self
            .partition
            .take()
            .filter(|it| it.original == original.cells[key.clone()]);
        let mut row = original.clone();
        if let Some(known) = known.as_ref().filter(|_| is_static) {
            row.cells[key.clone()].clone_from_slice(&known.masked);
            row.expires = self.layout.longest_lived(original).unwrap_or(known.expires);
        }
        // Static cells come after the key, which a partition without rows has not had masked yet.
        let rounds: &[&[ColumnKind]] = match (is_static, &known) {
            (false, _) => &[&[
                ColumnKind::Partition,
                ColumnKind::Clustering,
                ColumnKind::Regular,
            ]],
            (true, Some(_)) => &[&[ColumnKind::Static]],
            (true, None) => &[&[ColumnKind::Partition], &[ColumnKind::Static]],
        };
        let (plan, mut applied) = (self.plan.clone(), false);
        for kinds in rounds {
            for pass in plan
                .passes
                .iter()
                .filter(|pass| pass.filter.is_none_or(|bit| selected >> bit & 1 == 1))
            {
                applied |= self.apply(
                    &plan.schema,
                    &pass.rules,
                    &|kind| kinds.contains(&kind),
                    original,
                    &mut row,
                )?;
            }
        }
        if known
            .as_ref()
            .is_some_and(|known| known.masked != row.cells[key.clone()])
        {
            return Err(RowError::SplitPartition);
        }
        if self.masks_key {
            self.mark_key(&row, known.is_none());
        }
        if self.masks_partition_key || !self.layout.statics.is_empty() {
            self.partition = Some(match known {
                Some(known) => Partition {
                    expires: known.expires.max(row.expires),
                    ..known
                },
                None => Partition {
                    original: original.cells[key.clone()].to_vec(),
                    masked: row.cells[key].to_vec(),
                    expires: row.expires,
                },
            });
        }
        let differs = |at: usize| {
            plan.columns[at].masked && !row.cells[at].has_same_value(&original.cells[at])
        };
        let changed = self
            .layout
            .key(&row)
            .chain(self.layout.own(&row))
            .any(differs);
        if !is_static {
            row.cells[self.layout.statics.clone()].fill(Cell::Null);
        }
        for cell in &mut row.cells {
            let Cell::Elements(elements) = cell else {
                continue;
            };
            elements
                .iter_mut()
                .filter(|it| !it.stamp.is_known())
                .for_each(|it| it.stamp.written = self.written);
        }
        let is_nothing = is_static && self.layout.longest_lived(&row).is_none();
        Ok((!is_nothing).then_some(Masked {
            row,
            selected: applied,
            changed,
        }))
    }

    fn apply(
        &mut self,
        schema: &TableSchema,
        rules: &[Rule],
        is_target: &impl Fn(ColumnKind) -> bool,
        original: &Row,
        row: &mut Row,
    ) -> Result<bool, RowError> {
        let mut applied = false;
        for rule in rules {
            applied |= match rule {
                Rule::Column(rule)
                    if !is_target(schema.columns[rule.position].kind) || rule.mask.keeps() =>
                {
                    false
                }
                Rule::Column(rule) => {
                    self.apply_one(rule, &schema.columns[rule.position], original, row)?
                }
                Rule::If {
                    condition,
                    then,
                    otherwise,
                    targets,
                } => {
                    let Some(&target) = targets
                        .iter()
                        .find(|at| is_target(schema.columns[**at].kind))
                    else {
                        continue;
                    };
                    let holds =
                        condition
                            .holds(&row.cells)
                            .map_err(|source| RowError::Condition {
                                column: name::show(&schema.columns[target].name),
                                source,
                            })?;
                    self.apply(
                        schema,
                        if holds { then } else { otherwise },
                        is_target,
                        original,
                        row,
                    )?
                }
            };
        }
        Ok(applied)
    }

    /// Whether the rule masked the cell.
    fn apply_one(
        &mut self,
        rule: &ColumnRule,
        column: &Column,
        original: &Row,
        row: &mut Row,
    ) -> Result<bool, RowError> {
        let shown = || name::show(&column.name);
        let read = || {
            let bytes = row.cells[rule.position].bytes(&column.ty);
            let value = bytes.and_then(|bytes| Value::decode(&column.ty, bytes.as_deref()));
            value.map_err(|error| {
                RowError::Unfit(format!(
                    "column `{}` holds a value that is {error}",
                    shown()
                ))
            })
        };

        let value = read()?;
        if (rule.is_wildcard && value.is_null()) || rule.skip.iter().any(|test| test.passes(&value))
        {
            return Ok(false);
        }

        let target = Target {
            rule,
            column,
            original,
            row,
        };
        let masked = self
            .gather_material(&rule.hash_columns, &target)
            .and_then(|hashed| self.masked_cell(&rule.mask, value, hashed, &target));

        let cell = match (masked, &rule.fallback) {
            (Ok(cell), _) => cell,
            (Err(source), None) => {
                return Err(RowError::Mask {
                    column: shown(),
                    source,
                });
            }
            (Err(_), Some(fallback)) if fallback.mask.keeps() => return Ok(false),
            (Err(first), Some(fallback)) => {
                let value = read()?;
                // It may be `hash_columns` that could not be read. The row's key then takes their place.
                self.gather_material(&fallback.hash_columns, &target)
                    .or_else(|_| self.gather_material(&[], &target))
                    .and_then(|hashed| self.masked_cell(&fallback.mask, value, hashed, &target))
                    .map_err(|second| RowError::Fallback {
                        column: shown(),
                        first,
                        second,
                    })?
            }
        };
        row.cells[rule.position] = cell;
        Ok(true)
    }

    /// Fills `material` with what masks draw from, and says whether that is `hash_columns`.
    fn gather_material(
        &mut self,
        hash_columns: &[HashColumn],
        target: &Target<'_>,
    ) -> Result<bool, MaskError> {
        self.material.clear();
        if hash_columns.is_empty() {
            self.layout.write_key(target.original, &mut self.material);
            self.material.extend(target.column.name.as_bytes());
            return Ok(false);
        }

        for hash_column in hash_columns {
            hash_column.write(&target.original.cells, &mut self.material)?;
        }
        Ok(true)
    }

    fn masked_cell(
        &self,
        mask: &Mask,
        value: Value,
        hashed: bool,
        target: &Target<'_>,
    ) -> Result<Cell, MaskError> {
        let Target {
            rule,
            column,
            original,
            row,
        } = *target;
        let ty = &column.ty;
        let old = &row.cells[rule.position];

        let work = std::cell::Cell::new(0);
        let context = Context::new(&self.material, hashed, &row.cells, &original.cells, &work);
        let masked = mask.apply(value, &context)?;

        let newest = || {
            old.pieces()
                .map(|(.., stamp)| stamp)
                .filter(Stamp::is_known)
                .map(|it| it.written)
                .max()
        };
        let own_time = rule.keeps_write_time.then(newest).flatten();
        let stamp = Stamp {
            written: own_time.unwrap_or(self.written),
            expires: old.expires().unwrap_or(row.expires),
        };

        Ok(
            match masked
                .encode(ty)
                .map_err(MaskError::Output)?
                .map(Bytes::from)
            {
                None if column.is_key() => {
                    return Err(MaskError::Unfit("a key cannot become null"));
                }
                None => Cell::Null,
                Some(bytes) if column.is_key() => Cell::Whole(bytes, Stamp::UNKNOWN),
                Some(bytes) if !column.multi_cell => Cell::Whole(bytes, stamp),
                // Unsorted, the new elements still stand where the old ones did.
                Some(bytes) => match masked {
                    Value::Nested(own, unsorted) if own == *ty => {
                        restamp(ty, old, &unsorted.into(), stamp, rule, true)?
                    }
                    _ => restamp(ty, old, &bytes, stamp, rule, false)?,
                },
            },
        )
    }

    fn mark_key(&mut self, row: &Row, opens_partition: bool) {
        self.material.clear();
        for at in self.layout.key(row) {
            let (column, bytes) = (&self.plan.schema.columns[at], row.cells[at].whole());
            // As clustering keys, 1.0 and 1.00 are one row.
            match (column.kind == ColumnKind::Clustering && column.ty == CqlType::Decimal)
                .then(|| Value::decode(&column.ty, bytes))
            {
                Some(Ok(Value::Decimal(number))) => vint::put_bytes(
                    &mut self.material,
                    Value::Decimal(number.normalized()).text().as_bytes(),
                ),
                _ => vint::put_bytes(&mut self.material, bytes.unwrap_or_default()),
            }
            let ends_partition_key =
                at + 1 == self.layout.partition.end && opens_partition && self.masks_partition_key;
            if ends_partition_key || at + 1 == self.layout.clustering.end {
                self.key_marks.push(RowHash::new(
                    hash::checksum(&[0; 32], &self.material),
                    NEVER,
                ));
            }
        }
    }
}

/// The new elements, each with the expiry of the one that it replaces. One that did not change keeps its write time too.
fn restamp(
    ty: &CqlType,
    old: &Cell,
    new: &Bytes,
    fresh: Stamp,
    rule: &ColumnRule,
    in_place: bool,
) -> Result<Cell, MaskError> {
    let mut elements = Element::split(ty, new, |_| fresh)?;
    let Cell::Elements(old) = old else {
        return Ok(Cell::of_elements(elements));
    };
    let by_position = old.len() == elements.len() && !matches!(ty, CqlType::Udt(_));
    for (index, element) in elements.iter_mut().enumerate() {
        let before = if by_position {
            old.get(index)
        } else {
            old.iter()
                .find(|it| it.key == element.key && !it.key.is_empty())
        };
        match before {
            Some(before)
                if in_place && (&before.key, &before.value) == (&element.key, &element.value) =>
            {
                element.stamp = before.stamp
            }
            Some(before) if rule.keeps_write_time => element.stamp = before.stamp,
            Some(before) => element.stamp.expires = before.stamp.expires,
            None => {}
        }
    }
    Ok(Cell::of_elements(elements))
}
