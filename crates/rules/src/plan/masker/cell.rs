//! Applies one rule to one cell, and gives the result its write time and expiry.

use std::{borrow::Cow, cell::Cell as Counter};

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, CqlType, Value, name},
    row::{Cell, Element, Layout, Row, Stamp, WriteTime},
};

use super::{error::RowError, exemptions::Exemptions};
use crate::{
    identities::TableIdentities,
    masks::{Context, Mask, MaskError, SearchContext},
    plan::{fields::RuleUse, operand::HashColumn, rule::ColumnRule},
};

/// Masks the cells of one row.
pub(super) struct CellMasker<'a> {
    pub layout: &'a Layout,
    /// The run's write time.
    pub written: WriteTime,
    /// The row as it was read.
    pub original: &'a Row,
    pub identities: &'a TableIdentities,
    pub exemptions: &'a Exemptions,
    /// The bytes that masks draw their choices from.
    pub material: &'a mut Vec<u8>,
    pub search: Option<&'a SearchContext>,
    /// What became of each rule in this row.
    pub uses: &'a mut [RuleUse],
    /// The rules are only tried, and change no cell.
    pub is_dry: bool,
}

impl CellMasker<'_> {
    /// Returns whether the rule masked the cell.
    pub fn apply(
        &mut self,
        rule: &ColumnRule,
        column: &Column,
        row: &mut Row,
    ) -> Result<bool, RowError> {
        if self.exemptions.spare(self.identities, rule, self.original) {
            return Ok(false);
        }
        if self.is_dry && rule.skip.is_empty() {
            self.uses[rule.number] = RuleUse::Applied;
            return Ok(true);
        }

        let target = Target { rule, column, row };
        let value = target.value()?;

        let is_skipped = (rule.is_wildcard && value.is_null())
            || rule.skip.iter().any(|test| test.passes(&value));
        if is_skipped {
            return Ok(false);
        }
        self.uses[rule.number] = RuleUse::Applied;
        if self.is_dry {
            return Ok(true);
        }

        let masked = self
            .gather_material(&rule.hash_columns, column)
            .and_then(|is_hashed| self.masked_cell(&rule.mask, value, is_hashed, &target));
        let cell = match masked {
            Ok(cell) => cell,
            Err(error) => match self.fall_back(error, &target)? {
                Some(cell) => cell,
                None => return Ok(false),
            },
        };

        if !rule.is_of_identity {
            self.identities
                .check_inner_values(rule.position, target.cell(), &cell)?;
        }
        row.cells[rule.position] = cell;
        Ok(true)
    }

    /// The row as earlier rules left it, with the originals of the columns that identities mask.
    pub fn for_conditions<'r>(&self, row: &'r Row) -> Cow<'r, [Cell]> {
        let mut cells = Cow::from(&row.cells);
        for position in self.identities.masked_columns() {
            cells.to_mut()[position] = self.original.cells[position].clone();
        }
        cells
    }

    /// Masks a cell on which the rule's masks have failed. Returns None if `fallback_masks` keep the cell.
    fn fall_back(
        &mut self,
        first: MaskError,
        target: &Target<'_>,
    ) -> Result<Option<Cell>, RowError> {
        self.uses[target.rule.number] = RuleUse::FellBack;

        let column = target.column;
        let Some(fallback) = &target.rule.fallback else {
            return Err(RowError::Mask {
                column: name::show(&column.name),
                source: first,
            });
        };
        if fallback.mask.keeps() {
            return Ok(None);
        }

        let value = target.value()?;
        // The failure may have been in reading `hash_columns`. The row's key then takes their place.
        let masked = self
            .gather_material(&fallback.hash_columns, column)
            .or_else(|_| self.gather_material(&[], column))
            .and_then(|is_hashed| self.masked_cell(&fallback.mask, value, is_hashed, target));

        masked.map(Some).map_err(|second| RowError::Fallback {
            column: name::show(&column.name),
            first,
            second,
        })
    }

    /// Fills `material`. Returns whether it is made of `hash_columns`, and not of the row's key.
    fn gather_material(
        &mut self,
        hash_columns: &[HashColumn],
        column: &Column,
    ) -> Result<bool, MaskError> {
        self.material.clear();
        if hash_columns.is_empty() {
            self.layout.write_key(self.original, self.material);
            self.material.extend(column.name.as_bytes());
            return Ok(false);
        }

        for hash_column in hash_columns {
            hash_column.write(&self.original.cells, self.material)?;
        }
        Ok(true)
    }

    fn masked_cell(
        &self,
        mask: &Mask,
        value: Value,
        is_hashed: bool,
        target: &Target<'_>,
    ) -> Result<Cell, MaskError> {
        let work = Counter::new(0);
        let context = Context::new(
            self.material,
            is_hashed,
            &target.row.cells,
            &self.original.cells,
            &work,
        )
        .with_search(self.search);

        let mut masked = mask.apply(value, &context)?;
        if mask.one_to_one {
            let again = |value| mask.apply(value, &context);
            let position = target.rule.position;
            masked = self.identities.step_past_exempt(position, masked, again)?;
        }
        target.cell_of(masked, self.written)
    }
}

/// The cell that a rule is masking.
struct Target<'a> {
    rule: &'a ColumnRule,
    column: &'a Column,
    /// The row as earlier rules left it.
    row: &'a Row,
}

impl Target<'_> {
    fn cell(&self) -> &Cell {
        &self.row.cells[self.rule.position]
    }

    fn value(&self) -> Result<Value, RowError> {
        let ty = &self.column.ty;
        let value = match self.cell() {
            Cell::Whole(bytes, _) => Value::decode(ty, Some(bytes)),
            cell => cell
                .bytes(ty)
                .and_then(|bytes| Value::decode(ty, bytes.as_deref())),
        };

        value.map_err(|error| {
            let column = name::show(&self.column.name);
            RowError::Unfit(format!("column `{column}` holds a value that is {error}"))
        })
    }

    /// The cell that takes this one's place.
    fn cell_of(&self, masked: Value, run_time: WriteTime) -> Result<Cell, MaskError> {
        let column = self.column;

        // Encoding sorts a set or a map. Before that, the new elements still stand where the old ones did.
        let unsorted = match &masked {
            Value::Nested(ty, bytes) if column.multi_cell && *ty == column.ty => {
                Some(bytes.clone())
            }
            _ => None,
        };

        let encoded = masked.into_encoded(&column.ty).map_err(MaskError::Output)?;
        let bytes = match encoded {
            Some(bytes) => Bytes::from(bytes),
            None if column.is_key() => return Err(MaskError::Unfit("a key cannot become null")),
            None => return Ok(Cell::Null),
        };
        if column.is_key() {
            return Ok(Cell::untimed(bytes.into()));
        }

        let stamp = self.new_stamp(run_time);
        if !column.multi_cell {
            return Ok(Cell::Whole(bytes.into(), stamp));
        }

        match unsorted {
            Some(unsorted) => self.elements_of(&unsorted.into(), stamp, true),
            None => self.elements_of(&bytes, stamp, false),
        }
    }

    /// A masked value expires when the original would have. One that replaces a null expires with its row.
    fn new_stamp(&self, run_time: WriteTime) -> Stamp {
        let old = self.cell();
        let written = if self.rule.keeps_write_time {
            old.write_times().max().unwrap_or(run_time)
        } else {
            run_time
        };

        let expires = old.expires().unwrap_or(self.row.expires);
        let longest_lived = old.stamps().find(|stamp| stamp.expires == expires);
        let ttl = longest_lived.map_or(0, |stamp| stamp.ttl);
        Stamp::new(written, expires.or_never()).with_ttl(ttl)
    }

    /// Each new element gets the expiry of the one that it replaces. One that did not change keeps its write time too.
    fn elements_of(
        &self,
        whole: &Bytes,
        new_stamp: Stamp,
        is_in_old_order: bool,
    ) -> Result<Cell, MaskError> {
        let ty = &self.column.ty;
        let old_elements = self.cell().elements();
        let mut elements = Element::split(ty, whole, |_| new_stamp)?;

        let pairs_by_position =
            old_elements.len() == elements.len() && !matches!(ty, CqlType::Udt(_));
        for (position, element) in elements.iter_mut().enumerate() {
            let replaced = if pairs_by_position {
                old_elements.get(position)
            } else {
                let has_same_key = |old: &&Element| old.key == element.key && !old.key.is_empty();
                old_elements.iter().find(has_same_key)
            };
            let Some(old) = replaced else {
                continue;
            };

            let is_unchanged =
                is_in_old_order && old.key == element.key && old.value == element.value;
            if is_unchanged || self.rule.keeps_write_time {
                element.stamp = old.stamp;
            } else {
                element.stamp.expires = old.stamp.expires;
                element.stamp.ttl = old.stamp.ttl;
            }
        }
        Ok(Cell::of_elements(elements))
    }
}
