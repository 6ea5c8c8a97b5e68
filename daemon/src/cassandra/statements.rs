//! Turns a row into statements, one for each write time and expiry in it.

use std::ops::Range;

use cassmask_core::{
    cql::{Column, CqlType, TableSchema, name::quote},
    row::{Cell, Element, Layout, NEVER, Row, Stamp},
};
use cassmask_schemas::text::list;

use super::{CqlError, query::Bound, scan::key_list};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Writes the row marker too.
    Insert,
    Update,
    UpdateStatics,
}

const TIMES: &str = "USING TIMESTAMP ? AND TTL ?";

/// How many values a column takes in an UPDATE.
fn slots(column: &Column) -> usize {
    match &column.ty {
        CqlType::Udt(udt) if column.multi_cell => udt.fields.len(),
        _ => 1,
    }
}

/// What leaves a column alone in an UPDATE. The server fails on an append that is unset, and appends nothing for null.
fn untouched<'a>(column: &Column) -> std::iter::RepeatN<Bound<'a>> {
    let is_list = column.multi_cell && matches!(column.ty, CqlType::List(_));
    std::iter::repeat_n(if is_list { Bound::Null } else { Bound::Unset }, slots(column))
}

pub fn key_condition(columns: &[Column]) -> String {
    columns.iter().map(|column| format!("{} = ?", quote(&column.name))).collect::<Vec<_>>().join(" AND ")
}

/// None if the table has no use for this form. Each names every column that it could write; the others are left unset.
pub fn cql(schema: &TableSchema, form: Form) -> Option<String> {
    let (layout, table) = (Layout::of(schema), schema.name.cql());
    let (columns, key) = match form {
        Form::Insert => {
            let whole = schema.columns[layout.regular].iter().filter(|column| !column.multi_cell);
            let columns: Vec<Column> = schema.primary_key().iter().chain(whole).cloned().collect();
            let cql = format!(
                "INSERT INTO {table} ({}) VALUES ({}) {TIMES}",
                key_list(&columns),
                list(columns.iter().map(|_| "?"))
            );
            return (!schema.is_counter()).then_some(cql);
        }
        Form::Update => (&schema.columns[layout.regular], schema.primary_key()),
        Form::UpdateStatics => (&schema.columns[layout.statics], schema.partition_key()),
    };
    // Setting a whole collection would write a tombstone, and give its elements one time.
    let assignment = |column: &Column| match (&column.ty, quote(&column.name)) {
        (CqlType::Udt(udt), name) if column.multi_cell => {
            list(udt.fields.iter().map(|(field, _)| format!("{name}.{} = ?", quote(field))))
        }
        (ty, name) if column.multi_cell || *ty == CqlType::Counter => format!("{name} = {name} + ?"),
        (_, name) => format!("{name} = ?"),
    };
    let times = if schema.is_counter() { "" } else { TIMES };
    (!columns.is_empty()).then(|| {
        format!("UPDATE {table} {times} SET {} WHERE {}", list(columns.iter().map(assignment)), key_condition(key))
    })
}

/// The column, if any, that writing this row twice would double.
pub fn unrepeatable(schema: &TableSchema, layout: &Layout, row: &Row) -> Option<usize> {
    let doubles =
        |column: &Column| column.ty == CqlType::Counter || (column.multi_cell && matches!(column.ty, CqlType::List(_)));
    layout
        .own(row)
        .filter(|at| doubles(&schema.columns[*at]) && !row.cells[*at].is_null())
        .max_by_key(|at| row.cells[*at].expires())
}

pub struct Statements<'a> {
    pub schema: &'a TableSchema,
    pub layout: &'a Layout,
    /// For what has no write time of its own.
    pub written: i64,
    /// The TTL is what is left at this second.
    pub now: u32,
    pub out: Vec<(Form, Vec<Bound<'a>>)>,
}

impl<'a> Statements<'a> {
    pub fn add(&mut self, row: &'a Row) -> Result<(), CqlError> {
        let (own, is_static) = (self.layout.own(row), self.layout.is_static(row));
        let mut stamps = Vec::with_capacity(own.len());
        row.cells[own.clone()].iter().flat_map(Cell::pieces).for_each(|(.., stamp)| stamps.push(stamp));
        stamps.sort_unstable();
        stamps.dedup();
        let mut marker = None;
        if !is_static && !self.schema.is_counter() && row.expires > self.now {
            let lasting = stamps.iter().rfind(|stamp| stamp.expires == row.expires && stamp.is_known());
            let stamp =
                *marker.insert(lasting.copied().unwrap_or(Stamp { written: self.written, expires: row.expires }));
            let whole =
                own.clone().filter(|at| !self.schema.columns[*at].multi_cell).map(|at| whole(&row.cells[at], stamp));
            let mut values = Vec::with_capacity(row.cells.len() + 2);
            values.extend(self.key(row).chain(whole).chain(self.times(stamp)));
            self.out.push((Form::Insert, values));
        }
        // The INSERT has written all of its stamp's cells that are no collections.
        let has_elements = row.cells[own.clone()].iter().any(|cell| matches!(cell, Cell::Elements(_)));
        stamps.retain(|stamp| stamp.expires > self.now && (has_elements || Some(*stamp) != marker));
        for stamp in stamps {
            let mut values = Vec::with_capacity(row.cells.len() + 2);
            for (column, cell) in self.schema.columns[own.clone()].iter().zip(&row.cells[own.clone()]) {
                match (cell, &column.ty) {
                    (Cell::Whole(..), _) if marker != Some(stamp) => values.push(whole(cell, stamp)),
                    (Cell::Elements(elements), CqlType::Udt(udt)) => {
                        values.extend((0..udt.fields.len()).map(|field| {
                            Element::field(elements, field)
                                .filter(|it| it.stamp == stamp)
                                .map_or(Bound::Unset, |it| (&it.value).into())
                        }))
                    }
                    (Cell::Elements(elements), ty)
                        if !is_mixed_list(ty, elements) && elements.iter().any(|it| it.stamp == stamp) =>
                    {
                        values.push(joined(
                            ty,
                            &elements.iter().filter(|it| it.stamp == stamp).cloned().collect::<Vec<_>>(),
                        )?);
                    }
                    _ => values.extend(untouched(column)),
                }
            }
            self.update(row, stamp, values);
        }
        own.clone().try_for_each(|at| self.append_runs(row, own.clone(), at))
    }

    /// A list's order is that of its appends, so each run of equal stamps gets a statement, in turn.
    fn append_runs(&mut self, row: &'a Row, own: Range<usize>, at: usize) -> Result<(), CqlError> {
        let (columns, Cell::Elements(elements)) = (&self.schema.columns, &row.cells[at]) else { return Ok(()) };
        if !is_mixed_list(&columns[at].ty, elements) {
            return Ok(());
        }
        for run in elements.chunk_by(|a, b| a.stamp == b.stamp) {
            let mut values: Vec<_> = columns[own.clone()].iter().flat_map(untouched).collect();
            values[columns[own.start..at].iter().map(slots).sum::<usize>()] = joined(&columns[at].ty, run)?;
            self.update(row, run[0].stamp, values);
        }
        Ok(())
    }

    fn update(&mut self, row: &'a Row, stamp: Stamp, values: Vec<Bound<'a>>) {
        // A TTL of 0 would mean for ever.
        if stamp.expires > self.now && values.iter().any(|value| matches!(value, Bound::Bytes(_))) {
            let times = self.times(stamp).into_iter().filter(|_| !self.schema.is_counter());
            let form = if self.layout.is_static(row) { Form::UpdateStatics } else { Form::Update };
            self.out.push((form, times.chain(values).chain(self.key(row)).collect()));
        }
    }

    fn key(&self, row: &'a Row) -> impl Iterator<Item = Bound<'a>> + use<'a> {
        row.cells[self.layout.key(row)].iter().map(|cell| cell.whole().unwrap_or_default().into())
    }

    fn times(&self, stamp: Stamp) -> [Bound<'a>; 2] {
        const LONGEST_TTL: u32 = 630_720_000;
        let ttl = if stamp.expires == NEVER { 0 } else { (stamp.expires - self.now).min(LONGEST_TTL) };
        [Bound::Long(if stamp.is_known() { stamp.written } else { self.written }), Bound::Int(ttl as i32)]
    }
}

fn whole(cell: &Cell, wanted: Stamp) -> Bound<'_> {
    match cell {
        Cell::Whole(bytes, stamp) if *stamp == wanted => bytes.into(),
        _ => Bound::Unset,
    }
}

fn is_mixed_list(ty: &CqlType, elements: &[Element]) -> bool {
    matches!(ty, CqlType::List(_)) && elements.windows(2).any(|pair| pair[0].stamp != pair[1].stamp)
}

fn joined(ty: &CqlType, elements: &[Element]) -> Result<Bound<'static>, CqlError> {
    Element::join(ty, elements).map(|bytes| Bound::Bytes(bytes.into())).map_err(|_| CqlError::Malformed)
}

/// At least the bytes and the statements that writing this row takes.
pub fn cost(schema: &TableSchema, layout: &Layout, row: &Row) -> (usize, usize) {
    let statements = 2 + row.cells[layout.own(row)].iter().map(Cell::count).sum::<usize>();
    let runs = || {
        let stamps = || row.cells[layout.own(row)].iter().flat_map(Cell::pieces).map(|(.., stamp)| stamp);
        2 + stamps().zip(stamps().skip(1)).filter(|(a, b)| a != b).count()
    };
    // One for each cell is bound enough for an ordinary row.
    let statements = if statements < 32 { statements } else { runs() };
    let each = 40
        + row.cells[layout.key(row)].iter().map(Cell::size).sum::<usize>()
        + 4 * schema.columns.iter().map(slots).sum::<usize>();
    (layout.weight(row) + statements * each, statements)
}
