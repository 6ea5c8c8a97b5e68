//! The statements of a history. Write times come from a few hundred values, so that many are equal.

use super::table::{Column, Storage, Table, names};
use crate::dice::Dice;

pub const SHORT_TTL: u32 = 1;
const TTLS: [u32; 7] = [0, 0, 0, 0, SHORT_TTL, 86_400, 200_000];

const FIRST_WRITE_TIME: usize = 1_700_000_000_000_000;
/// Write times lie this many steps apart at most. Deletions of much data come early, so that some data is left.
const STEPS: usize = 200;
const DROP_STEP: usize = STEPS / 2;

fn write_time(table: &Table, step: usize) -> usize {
    FIRST_WRITE_TIME + step * table.write_time_step()
}

/// Most steps are multiples of ten, which makes ties common.
fn timestamp(table: &Table, steps: usize, dice: &mut Dice) -> String {
    let step = dice.below(steps / 10) * 10 + dice.pick(&[0, 0, 0, 1, 9]);
    format!("USING TIMESTAMP {}", write_time(table, step))
}

fn times(table: &Table, dice: &mut Dice) -> String {
    format!(
        "{} AND TTL {}",
        timestamp(table, STEPS, dice),
        dice.pick(&TTLS)
    )
}

/// Conditions that give each of these columns a value.
pub fn equalities<'a>(columns: impl IntoIterator<Item = &'a Column>, dice: &mut Dice) -> String {
    let equality =
        |column: &Column| format!("{} = {}", column.name, dice.pick(&column.sample.values));
    columns
        .into_iter()
        .map(equality)
        .collect::<Vec<_>>()
        .join(" AND ")
}

fn key_of(table: &Table, is_static: bool, dice: &mut Dice) -> String {
    let clustering = if is_static {
        &[]
    } else {
        &table.clustering[..]
    };
    equalities(table.partition.iter().chain(clustering), dice)
}

/// A partition, values for some clustering columns, and bounds on the next: `sides` is 1 or 2.
pub fn range(table: &Table, sides: usize, dice: &mut Dice) -> String {
    let depth = dice.below(table.clustering.len());
    let prefix = equalities(
        table.partition.iter().chain(&table.clustering[..depth]),
        dice,
    );

    let Column { name, sample, .. } = &table.clustering[depth];
    let start = dice.below(sample.values.len());
    let end = (start + dice.below(12)) % sample.values.len();
    let above = format!(
        "{name} {} {}",
        dice.pick(&[">", ">="]),
        sample.values[start]
    );
    let below = format!("{name} {} {}", dice.pick(&["<", "<="]), sample.values[end]);

    if sides == 2 {
        return format!("{prefix} AND {above} AND {below}");
    }
    format!("{prefix} AND {}", dice.pick(&[above, below]))
}

pub fn fill(table: &Table, dice: &mut Dice) -> Vec<String> {
    if !table.is_filled {
        return Vec::new();
    }

    let mut keys = table.partition[0].sample.values.clone();
    if let Some(column) = table.clustering.first() {
        let rows_of = |key| {
            column
                .sample
                .values
                .iter()
                .map(move |row| format!("{key}, {row}"))
        };
        keys = keys.into_iter().flat_map(rows_of).collect();
    }

    let all_names = names(
        table
            .partition
            .iter()
            .chain(&table.clustering)
            .chain(&table.columns),
    );
    let insert = |key: &String| {
        let values = table
            .columns
            .iter()
            .map(|column| dice.pick(&column.sample.values).as_str());
        let values = values.collect::<Vec<_>>().join(", ");
        let time = write_time(table, STEPS / 2 + dice.below(STEPS / 2));
        format!(
            "INSERT INTO $ks.{} ({all_names}) VALUES ({key}, {values}) USING TIMESTAMP {time}",
            table.name
        )
    };
    keys.iter().map(insert).collect()
}

pub fn random(table: &Table, dice: &mut Dice) -> String {
    if table.is_counter() {
        return count(table, dice);
    }

    let has_rows = !table.clustering.is_empty();
    let (steps, rows) = match dice.below(40) {
        0..10 => return insert(table, dice),
        10..26 => return update(table, dice),
        26..31 => return delete_cell(table, dice),
        31 => (STEPS / 3, key_of(table, true, dice)),
        32..35 if has_rows => (STEPS, range(table, 2, dice)),
        35..37 if has_rows => (STEPS / 2, range(table, 1, dice)),
        37 if has_rows => (
            STEPS,
            equalities(table.partition.iter().chain(&table.clustering[..1]), dice),
        ),
        _ => (STEPS, key_of(table, false, dice)),
    };
    format!(
        "DELETE FROM $ks.{} {} WHERE {rows}",
        table.name,
        timestamp(table, steps, dice)
    )
}

/// Writes none of the columns, a few, most or all.
fn insert(table: &Table, dice: &mut Dice) -> String {
    let tenths = *dice.pick(&[0, 2, 8, 10]);
    let mut columns: Vec<&Column> = table.partition.iter().chain(&table.clustering).collect();
    let key_length = columns.len();
    columns.extend(table.columns.iter().filter(|_| dice.below(10) < tenths));

    let mut values = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let is_null = index >= key_length && dice.below(12) == 0;
        values.push(if is_null {
            "null"
        } else {
            dice.pick(&column.sample.values)
        });
    }

    let (columns, values) = (names(columns), values.join(", "));
    format!(
        "INSERT INTO $ks.{} ({columns}) VALUES ({values}) {}",
        table.name,
        times(table, dice)
    )
}

fn update(table: &Table, dice: &mut Dice) -> String {
    let column = dice.pick(&table.columns);
    let name = &column.name;
    let value = dice.pick(&column.sample.values);

    let assignment = match (column.storage, dice.below(5)) {
        (Storage::Whole, _) | (_, 0) => format!("{name} = {value}"),
        (Storage::Udt, zip) => format!("{name}.zip = {zip}"),
        (Storage::List, 1) => format!("{name} = {value} + {name}"),
        (Storage::List | Storage::Set, 2) => format!("{name} = {name} - {value}"),
        _ => format!("{name} = {name} + {value}"),
    };
    let key = key_of(table, column.is_static, dice);
    format!(
        "UPDATE $ks.{} {} SET {assignment} WHERE {key}",
        table.name,
        times(table, dice)
    )
}

fn delete_cell(table: &Table, dice: &mut Dice) -> String {
    let column = dice.pick(&table.columns);
    let field = if column.storage == Storage::Udt {
        *dice.pick(&["", ".street"])
    } else {
        ""
    };
    let key = key_of(table, column.is_static, dice);
    let time = timestamp(table, STEPS, dice);
    format!(
        "DELETE {}{field} FROM $ks.{} {time} WHERE {key}",
        column.name, table.name
    )
}

fn count(table: &Table, dice: &mut Dice) -> String {
    let Column {
        name,
        sample,
        is_static,
        ..
    } = dice.pick(&table.columns);
    let step = dice.pick(&sample.values);
    let key = key_of(table, *is_static, dice);
    format!(
        "UPDATE $ks.{} SET {name} = {name} + {step} WHERE {key}",
        table.name
    )
}

/// Only the first column is deleted, and the sequel leaves that one alone.
pub fn delete_counter(table: &Table, dice: &mut Dice) -> String {
    format!(
        "DELETE {} FROM $ks.{} WHERE {}",
        table.columns[0].name,
        table.name,
        key_of(table, false, dice)
    )
}

/// Adds a column `gone`, and fills it in rows that have nothing else, before the drop and just at its time.
pub fn add_column_to_drop(table: &Table) -> String {
    let mut statements = format!("ALTER TABLE $ks.{} ADD gone bigint", table.name);
    for (row, step) in [(100, 0), (101, DROP_STEP)] {
        let time = write_time(table, step);
        statements += &format!(
            ";\nUPDATE $ks.{} USING TIMESTAMP {time} SET gone = 1 WHERE p = 0 AND c = {row}",
            table.name
        );
    }
    statements
}

pub fn drop_and_add(table: &Table) -> String {
    format!(
        "ALTER TABLE $ks.{name} DROP (gone, back, back_set, back_static) USING TIMESTAMP {time};
         ALTER TABLE $ks.{name} ADD (back int, back_set set<int>, back_static int STATIC)",
        name = table.name,
        time = write_time(table, DROP_STEP),
    )
}

pub fn sequel(table: &Table, dice: &mut Dice) -> Vec<String> {
    let name = &table.name;
    if table.is_counter() {
        let counter = &table.columns[1].name;
        let add = |_| {
            format!(
                "UPDATE $ks.{name} SET {counter} = {counter} + 5 WHERE {}",
                key_of(table, false, dice)
            )
        };
        return (0..5).map(add).collect();
    }

    let time = format!("USING TIMESTAMP {}", write_time(table, STEPS + 1));
    let regular = names(table.columns.iter().filter(|column| !column.is_static));
    let mut statements = Vec::new();
    for _ in 0..8 {
        statements.push(format!(
            "DELETE {regular} FROM $ks.{name} {time} WHERE {}",
            key_of(table, false, dice)
        ));
    }

    for list in table
        .columns
        .iter()
        .filter(|column| column.storage == Storage::List)
    {
        let (column, value) = (&list.name, dice.pick(&list.sample.values));
        for sum in [format!("{column} + {value}"), format!("{value} + {column}")] {
            let key = key_of(table, false, dice);
            statements.push(format!(
                "UPDATE $ks.{name} {time} SET {column} = {sum} WHERE {key}"
            ));
        }
    }
    statements
}
