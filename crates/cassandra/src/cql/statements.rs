//! Turns a row into statements, one for each write time and expiry in it.

use cassmask_model::{
    cql::{Column, CqlType, TableSchema, name::quote},
    row::{Cell, Element, Layout, Row, Stamp},
    text::list,
};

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
    std::iter::repeat_n(
        if is_list { Bound::Null } else { Bound::Unset },
        slots(column),
    )
}

pub fn key_condition(columns: &[Column]) -> String {
    columns
        .iter()
        .map(|column| format!("{} = ?", quote(&column.name)))
        .collect::<Vec<_>>()
        .join(" AND ")
}

/// None if the table has no use for this form. Each names every column that it could write; the others are left unset.
pub fn cql(schema: &TableSchema, form: Form) -> Option<String> {
    let (layout, table) = (Layout::of(schema), schema.name.cql());
    let (columns, key) = match form {
        Form::Insert => {
            let whole = schema.columns[layout.regular]
                .iter()
                .filter(|column| !column.multi_cell);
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
        (CqlType::Udt(udt), name) if column.multi_cell => list(
            udt.fields
                .iter()
                .map(|(field, _)| format!("{name}.{} = ?", quote(field))),
        ),
        (ty, name) if column.multi_cell || *ty == CqlType::Counter => {
            format!("{name} = {name} + ?")
        }
        (_, name) => format!("{name} = ?"),
    };
    let times = if schema.is_counter() { "" } else { TIMES };
    (!columns.is_empty()).then(|| {
        format!(
            "UPDATE {table} {times} SET {} WHERE {}",
            list(columns.iter().map(assignment)),
            key_condition(key)
        )
    })
}

/// The column, if any, that writing this row twice would double.
pub fn unrepeatable(schema: &TableSchema, layout: &Layout, row: &Row) -> Option<usize> {
    let doubles = |column: &Column| {
        column.ty == CqlType::Counter
            || (column.multi_cell && matches!(column.ty, CqlType::List(_)))
    };
    layout
        .own(row)
        .filter(|at| doubles(&schema.columns[*at]) && !row.cells[*at].is_null())
        .max_by_key(|at| row.cells[*at].expires())
}

/// One row's statements, which go to `emit` with their stamp and all values but the times.
pub struct Statements<'a, F> {
    pub schema: &'a TableSchema,
    pub layout: &'a Layout,
    /// For what has no write time of its own.
    pub written: i64,
    pub row: &'a Row,
    pub emit: F,
}

impl<'a, F: FnMut(Form, Stamp, &[Bound<'a>])> Statements<'a, F> {
    pub fn make(mut self) -> Result<(), CqlError> {
        let (row, own) = (self.row, self.layout.own(self.row));
        let (columns, cells) = (&self.schema.columns[own.clone()], &row.cells[own.clone()]);
        let (mut stamps, mut values) = (
            Vec::with_capacity(cells.len()),
            Vec::with_capacity(row.cells.len()),
        );
        cells
            .iter()
            .flat_map(Cell::pieces)
            .for_each(|(.., stamp)| stamps.push(stamp));
        stamps.sort_unstable();
        stamps.dedup();
        let mut marker = None;
        if !self.layout.is_static(row) && !self.schema.is_counter() {
            let lasting = stamps
                .iter()
                .rfind(|stamp| stamp.expires == row.expires && stamp.is_known());
            let stamp = *marker.insert(lasting.copied().unwrap_or(Stamp {
                written: self.written,
                expires: row.expires,
            }));
            values.extend(self.key());
            values.extend(
                columns
                    .iter()
                    .zip(cells)
                    .filter(|(it, _)| !it.multi_cell)
                    .map(|(_, cell)| whole(cell, stamp)),
            );
            (self.emit)(Form::Insert, stamp, &values);
        }
        // The INSERT has written all of its stamp's cells that are no collections.
        let has_elements = cells.iter().any(|cell| matches!(cell, Cell::Elements(_)));
        for stamp in stamps
            .into_iter()
            .filter(|stamp| has_elements || Some(*stamp) != marker)
        {
            values.clear();
            for (column, cell) in columns.iter().zip(cells) {
                match (cell, &column.ty) {
                    (Cell::Whole(..), _) if marker != Some(stamp) => {
                        values.push(whole(cell, stamp))
                    }
                    (Cell::Elements(elements), CqlType::Udt(udt)) => {
                        values.extend((0..udt.fields.len()).map(|field| {
                            Element::field(elements, field)
                                .filter(|it| it.stamp == stamp)
                                .map_or(Bound::Unset, |it| (&it.value).into())
                        }))
                    }
                    (Cell::Elements(elements), ty)
                        if !is_mixed_list(ty, elements)
                            && elements.iter().any(|it| it.stamp == stamp) =>
                    {
                        values.push(joined(
                            ty,
                            &elements
                                .iter()
                                .filter(|it| it.stamp == stamp)
                                .cloned()
                                .collect::<Vec<_>>(),
                        )?);
                    }
                    _ => values.extend(untouched(column)),
                }
            }
            self.update(stamp, &mut values);
        }
        (0..cells.len()).try_for_each(|at| self.append_runs(columns, at, &cells[at]))
    }

    /// A list's order is that of its appends, so each run of equal stamps gets a statement, in turn.
    fn append_runs(&mut self, columns: &[Column], at: usize, cell: &Cell) -> Result<(), CqlError> {
        let Cell::Elements(elements) = cell else {
            return Ok(());
        };
        if !is_mixed_list(&columns[at].ty, elements) {
            return Ok(());
        }
        for run in elements.chunk_by(|a, b| a.stamp == b.stamp) {
            let mut values: Vec<_> = columns.iter().flat_map(untouched).collect();
            values[columns[..at].iter().map(slots).sum::<usize>()] = joined(&columns[at].ty, run)?;
            self.update(run[0].stamp, &mut values);
        }
        Ok(())
    }

    fn update(&mut self, stamp: Stamp, values: &mut Vec<Bound<'a>>) {
        if values.iter().any(|value| matches!(value, Bound::Bytes(_))) {
            let form = if self.layout.is_static(self.row) {
                Form::UpdateStatics
            } else {
                Form::Update
            };
            values.extend(self.key());
            (self.emit)(
                form,
                if stamp.is_known() {
                    stamp
                } else {
                    Stamp {
                        written: self.written,
                        ..stamp
                    }
                },
                values,
            );
        }
    }

    fn key(&self) -> impl Iterator<Item = Bound<'a>> + use<'a, F> {
        self.row.cells[self.layout.key(self.row)]
            .iter()
            .map(|cell| cell.whole().unwrap_or_default().into())
    }
}

fn whole(cell: &Cell, wanted: Stamp) -> Bound<'_> {
    match cell {
        Cell::Whole(bytes, stamp) if *stamp == wanted => bytes.into(),
        _ => Bound::Unset,
    }
}

fn is_mixed_list(ty: &CqlType, elements: &[Element]) -> bool {
    matches!(ty, CqlType::List(_))
        && elements
            .windows(2)
            .any(|pair| pair[0].stamp != pair[1].stamp)
}

fn joined(ty: &CqlType, elements: &[Element]) -> Result<Bound<'static>, CqlError> {
    Element::join(ty, elements)
        .map(|bytes| Bound::Bytes(bytes.into()))
        .map_err(|_| CqlError::Malformed)
}

/// At least the bytes and the statements that writing this row takes.
pub fn cost(schema: &TableSchema, layout: &Layout, row: &Row) -> (usize, usize) {
    let statements = 2 + row.cells[layout.own(row)]
        .iter()
        .map(Cell::count)
        .sum::<usize>();
    let runs = || {
        let stamps = || {
            row.cells[layout.own(row)]
                .iter()
                .flat_map(Cell::pieces)
                .map(|(.., stamp)| stamp)
        };
        2 + stamps()
            .zip(stamps().skip(1))
            .filter(|(a, b)| a != b)
            .count()
    };
    // One for each cell is bound enough for an ordinary row.
    let statements = if statements < 32 { statements } else { runs() };
    let each = 40
        + row.cells[layout.key(row)]
            .iter()
            .map(Cell::size)
            .sum::<usize>()
        + 4 * schema.columns.iter().map(slots).sum::<usize>();
    (layout.weight(row) + statements * each, statements)
}
